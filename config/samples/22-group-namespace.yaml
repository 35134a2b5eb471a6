# A student's namespace. The pool in 21-pool-full.yaml selects it by the first label, and the second
# asks for that pool on behalf of every pod here.
apiVersion: v1
kind: Namespace
metadata:
  name: chemistry-student
  labels:
    example.org/lab: chemistry
    kubecondo.io/pool: chemistry.simulation

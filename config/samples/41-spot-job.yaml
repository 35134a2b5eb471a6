# A spot Job that saves its work when it loses its node, and carries on from there in a new pod.
# Choose a storage class that every node can reach, or the Job is tied to its first node. To run several
# pods, raise completions and parallelism, and use ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoints
  namespace: chemistry
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fold
  namespace: chemistry
spec:
  completions: 1
  parallelism: 1
  # Each index backs off on its own. With one backoffLimit for all, losing eight pods at once stops the Job for 10 minutes.
  completionMode: Indexed
  backoffLimitPerIndex: 3
  # Preempted and evicted pods have this condition. Only the program's own failures use up retries.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  # The next pod starts only when the last one has finished its checkpoint.
  podReplacementPolicy: Failed
  template:
    metadata:
      labels:
        kubecondo.io/spot: "true"
    spec:
      restartPolicy: Never
      # The time from SIGTERM to SIGKILL, and all the warning that preemption gives.
      terminationGracePeriodSeconds: 60
      containers:
        - name: main
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              file=/data/step-$JOB_COMPLETION_INDEX
              step=$(cat "$file" 2>/dev/null || echo 0)
              save() {
                echo "$step" > "$file.new" && mv "$file.new" "$file"
                echo "saved step $step"
              }
              # Exit code 0 would mark the Job as complete.
              trap 'save; exit 143' TERM

              echo "starting at step $step"
              seen=
              while [ "$step" -lt 600 ]; do
                sleep 1 & wait $!  # The work. Unlike a foreground command, wait lets the trap run at once.
                step=$((step + 1))
                deadline=$(cat /condo/evict-at)
                if [ "$deadline" != "$seen" ]; then
                  seen=$deadline
                  echo "eviction deadline: ${deadline:-none}"
                  save
                fi
              done
              save
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
            limits:
              memory: 256Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: condo
              mountPath: /condo
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: checkpoints
        # Empty until the pod is given notice. An environment variable or a subPath would never change.
        - name: condo
          downwardAPI:
            items:
              - path: evict-at
                fieldRef:
                  fieldPath: metadata.annotations['kubecondo.io/evict-at']

# shellcheck shell=bash
# etcd, the API server, the controller manager and the scheduler, each under its real identity.

api_address=10.200.0.1
service_range=10.96.0.0/24

# add_user FILE_NAME USER [GROUP]: writes $WORK/pki/FILE_NAME.kubeconfig.
add_user() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,$2,$2${3:+,$3}" >>"$WORK/pki/tokens.csv"
  cat >"$WORK/pki/$1.kubeconfig" <<JSON
{
  "apiVersion": "v1", "kind": "Config", "current-context": "rig",
  "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
  "clusters": [{"name": "rig", "cluster": {
    "server": "https://$api_address:6443", "certificate-authority": "$WORK/pki/ca.crt"}}],
  "users": [{"name": "rig", "user": {"token": "$token"}}]
}
JSON
}

# make_credentials NODE...
make_credentials() {
  local pki=$WORK/pki node
  local new_certificate=(openssl req -x509 -days 1 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256)
  mkdir "$pki"
  {
    "${new_certificate[@]}" -subj /CN=rig -keyout "$pki/ca.key" -out "$pki/ca.crt" -addext keyUsage=keyCertSign
    "${new_certificate[@]}" -subj /CN=apiserver -keyout "$pki/api.key" -out "$pki/api.crt" \
      -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -addext basicConstraints=CA:FALSE \
      -addext "subjectAltName=IP:$api_address,IP:${service_range%.*}.1,DNS:kubernetes.default.svc"
    openssl ecparam -genkey -name prime256v1 -noout -out "$pki/accounts.key"
  } 2>"$WORK/logs/openssl.log" || die "openssl: $(<"$WORK/logs/openssl.log")"

  add_user admin admin system:masters
  add_user controller-manager system:kube-controller-manager
  add_user scheduler system:kube-scheduler
  add_user proxy system:kube-proxy
  for node; do
    add_user "$node" "system:node:$node" system:nodes
  done
}

start_control_plane() {
  local pki=$WORK/pki
  start etcd etcd --data-dir /run/etcd --unsafe-no-fsync \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380
  start apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --bind-address $api_address --advertise-address $api_address --service-cluster-ip-range $service_range \
    --tls-cert-file "$pki/api.crt" --tls-private-key-file "$pki/api.key" --token-auth-file "$pki/tokens.csv" \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$pki/accounts.key" --service-account-signing-key-file "$pki/accounts.key"
  await "the API server" kubectl get --raw /readyz
  start controller-manager kube-controller-manager --kubeconfig "$pki/controller-manager.kubeconfig" \
    --secure-port 0 --use-service-account-credentials --root-ca-file "$pki/ca.crt" \
    --service-account-private-key-file "$pki/accounts.key" --flex-volume-plugin-dir /run/volume-plugins
  start scheduler kube-scheduler --kubeconfig "$pki/scheduler.kubeconfig" --secure-port 0
}

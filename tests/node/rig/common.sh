# shellcheck shell=bash
# What every script of the rig uses. $WORK is the run's temporary folder.

die() {
  echo "tests/node: $*" >&2
  exit 1
}

# start NAME COMMAND...: runs a server until its PID namespace ends. One that fails before then is listed in logs/crashed.
start() {
  local name=$1
  shift
  { "$@" >"$WORK/logs/$name.log" 2>&1 || echo "$name" >>"$WORK/logs/crashed"; } &
}

# await WHAT COMMAND...: waits for the command to succeed, or shows the logs and gives up.
await() {
  local what=$1 deadline=$((SECONDS + 90))
  shift
  until "$@" &>/dev/null; do
    if ((SECONDS > deadline)); then
      tail -n 15 "$WORK"/logs/*.log >&2
      die "gave up waiting for $what"
    fi
    sleep 0.3
  done
}

#!/usr/bin/env bash
# Runs the three stations on one Linux machine, each in a network namespace, and shows that they
# agree again after each thing that goes wrong.
#
#   oslo 192.0.2.1 ───┐
#   bergen 192.0.2.2 ─┼─ a bridge
#   NAT 192.0.2.3 ────┘
#    └─ svalbard 10.0.0.2
#
# It needs ip, nft, curl and unshare, but not root. Its networks, files and processes are all in
# namespaces of its own, so nothing is left when it ends, however it ends.
set -euo pipefail
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin

here=$(cd "$(dirname "$0")" && pwd)
programs=$(cd "$here/../.." && realpath -m "${CARGO_TARGET_DIR:-target}/debug")
stations=(oslo bergen svalbard)
declare -A process input
minute=0

main() {
  if [[ ${1-} != --inside ]]; then
    for tool in ip nft curl unshare; do
      command -v "$tool" >/dev/null || fail "$tool is missing; install iproute2, nftables, curl and util-linux"
    done
    (cd "$here/../.." && cargo build --quiet --workspace --bin propnet --example deployment)
    exec unshare --map-root-user --net --mount --pid --fork --kill-child "$BASH" "$here/run.sh" --inside
  fi
  (($$ == 1)) || fail "run it with no arguments"
  trap 'exit 130' INT TERM

  mount -t tmpfs none /run
  mkdir /run/deployment
  cd /run/deployment
  cp "$here"/*.toml .
  "$programs/propnet" cert --dir certs "${stations[@]}" admin >/dev/null
  wire

  show_start
  show_loss
  show_new_address
  show_partition
  show_restart
  show_retraction
  for station in "${stations[@]}"; do stop "$station"; done
  echo "end: all three stopped with status 0"
}

# What goes wrong.

show_start() {
  for station in "${stations[@]}"; do start "$station"; done
  take_readings 2026-01-01
  await all_linked
  await agree
  echo "start: all three are linked, and agree"
}

show_loss() {
  local arrived=0 dropped=0 day=0
  for station in "${stations[@]}"; do
    filter "$station" 'counter name seen numgen random mod 100 < 20 counter name dropped drop'
  done
  while ((arrived < 1000)); do
    take_readings "$(date --utc --date "2026-02-01 + $day days" +%F)"
    day=$((day + 1))
    await agree
    arrived=$(packets seen "${stations[@]}")
  done
  dropped=$(packets dropped "${stations[@]}")
  for station in "${stations[@]}"; do filter "$station" ''; done
  await all_linked
  echo "loss: $dropped of $arrived packets were dropped, and all three agree"
}

show_new_address() {
  local before
  before=$(links_made svalbard)
  filter oslo 'ip saddr 192.0.2.33 counter name seen'
  readdress nat 192.0.2.33
  take_readings 2026-01-02
  await agree
  await has_seen oslo
  echo "new address: oslo got $(packets seen oslo) packets from svalbard's," \
    "$(($(links_made svalbard) - before)) links were made anew, and all three agree"
}

show_partition() {
  cut_off bergen
  take_readings 2026-01-03
  await agree_without bergen 2026-01-03
  await has_link oslo bergen 0
  await has_link bergen oslo 0
  echo "partition: $(packets dropped bergen) packets were dropped;" \
    "oslo has $(days oslo | grep 2026-01-03), but bergen $(days bergen | grep 2026-01-03)"
  mend bergen
  await agree
  await all_linked
  echo "healed: all three agree"
}

# bergen's last readings are nowhere but on its disk. It comes back at another address.
show_restart() {
  local before
  cut_off bergen
  take_readings 2026-01-04
  await agree_without bergen 2026-01-04
  before=$(days bergen)
  stop bergen
  start bergen
  await shows bergen "$before"
  echo "restart: bergen stopped with status 0, and has $(days bergen | grep 2026-01-04) from its disk"
  readdress bergen 192.0.2.22
  name_hosts 192.0.2.22
  mend bergen
  await agree
  await all_linked
  echo "moved: bergen is found by name at its new address, and all three agree"
}

show_retraction() {
  on oslo "$programs/propnet" retract svalbard --connect oslo.example:4433 --identity certs/admin >/dev/null
  sed -i '/^svalbard /d' readings
  await agree
  echo "retraction: all three agree on what is left without svalbard's readings"
}

# The machines.

wire() {
  ip link add internet up type bridge
  plug oslo 192.0.2.1
  plug bergen 192.0.2.2
  plug nat 192.0.2.3
  add_machine svalbard
  ip -n nat link add lan up type veth peer name eth0 netns svalbard
  ip -n nat address add 10.0.0.1/24 dev lan
  readdress svalbard 10.0.0.2
  ip -n svalbard route add default via 10.0.0.1
  on nat tee /proc/sys/net/ipv4/ip_forward <<<1 >/dev/null
  on nat nft 'add table ip nat
    add chain ip nat out { type nat hook postrouting priority srcnat; }
    add rule ip nat out oifname eth0 masquerade'
  name_hosts 192.0.2.2
  mount --bind hosts /etc/hosts
}

add_machine() {
  ip netns add "$1"
  ip -n "$1" link set lo up
}

plug() {
  add_machine "$1"
  ip link add "$1" up master internet type veth peer name eth0 netns "$1"
  readdress "$1" "$2"
}

readdress() {
  ip -n "$1" address flush dev eth0
  ip -n "$1" address add "$2/24" dev eth0
  ip -n "$1" link set eth0 up
}

# The argument is bergen's address.
name_hosts() { printf '192.0.2.1 oslo.example\n%s bergen.example\n' "$1" >hosts; }

on() { ip netns exec "$@"; }

# Puts the UDP packets that arrive at a machine through a rule, with fresh counters.
filter() {
  on "$1" nft "flush ruleset
    add table ip faults
    add counter ip faults seen
    add counter ip faults dropped
    add chain ip faults arriving { type filter hook input priority filter; }
    add rule ip faults arriving meta l4proto udp $2"
}

# Adds up a counter over machines.
packets() {
  local machine
  for machine in "${@:2}"; do on "$machine" nft list counter ip faults "$1"; done |
    awk '$1 == "packets" { sum += $2 } END { print sum }'
}

has_seen() { (($(packets seen "$1") > 0)); }

# No UDP packet reaches the machine, or leaves it.
cut_off() {
  filter "$1" 'counter name dropped drop'
  on "$1" nft 'add chain ip faults leaving { type filter hook postrouting priority filter; }
    add rule ip faults leaving meta l4proto udp counter name dropped drop'
}

mend() { filter "$1" ''; }

# The stations.

start() {
  local descriptor
  rm -f "$1.in"
  mkfifo "$1.in"
  : >"$1.out"
  ip netns exec "$1" "$programs/examples/deployment" "$1.toml" <"$1.in" >>"$1.out" 2>>"$1.log" &
  process[$1]=$!
  exec {descriptor}>"$1.in"
  input[$1]=$descriptor
}

stop() {
  kill -TERM "${process[$1]}"
  wait "${process[$1]}" || fail "$1 stopped with status $?"
}

# Gives each station a reading for a day. svalbard's is the lowest and bergen's the highest, so a
# station that lacks one of theirs shows it.
take_readings() {
  local station reading
  local -A usual=([svalbard]=-30 [oslo]=-10 [bergen]=1)
  for station in "${stations[@]}"; do
    minute=$(((minute + 1) % 60))
    printf -v reading '%sT06:%02d %d.5' "$1" "$minute" $((${usual[$station]} + RANDOM % 9))
    echo "$reading" >&"${input[$station]}"
    echo "$station $reading" >>readings
  done
}

# What a station last printed for each day.
days() { awk '{ last[$1] = $0 } END { for (day in last) print last[day] }' "$1.out" | sort; }

# The same, worked out from the readings on standard input.
expected() {
  awk '{ day = substr($2, 1, 10)
         if (!(day in low) || $3 < low[day]) low[day] = $3
         if (!(day in high) || $3 > high[day]) high[day] = $3 }
       END { for (day in low) print day, "low", low[day], "high", high[day] }' | sort
}

shows() { [[ $(days "$1") == "$2" ]]; }

agree() {
  local all
  all=$(expected <readings)
  shows oslo "$all" && shows bergen "$all" && shows svalbard "$all"
}

# For this day, one station has only its own reading, and the others have all but that.
agree_without() {
  local station rest
  rest=$(grep -v "^$1 $2" readings | expected)
  for station in "${stations[@]}"; do
    [[ $station == "$1" ]] || shows "$station" "$rest" || return
  done
  shows "$1" "$(awk -v own="$1" -v day="$2" '$1 == own || index($2, day) != 1' readings | expected)"
}

metrics() { on "$1" curl --silent --noproxy '*' http://127.0.0.1:9433/metrics; }

has_link() { [[ $(metrics "$1") == *"propnet_link_up{peer=\"$2\"} $3"* ]]; }

links_made() { metrics "$1" | awk '/^propnet_links_total/ { sum += $2 } END { print sum }'; }

all_linked() {
  has_link oslo bergen 1 && has_link oslo svalbard 1 && has_link bergen svalbard 1 &&
    has_link bergen oslo 1 && has_link svalbard oslo 1 && has_link svalbard bergen 1
}

# Waits until a command succeeds.
await() {
  local deadline=$((SECONDS + 90))
  until "$@"; do
    if ((SECONDS > deadline)); then
      tail -n 15 ./*.log ./*.out >&2
      fail "gave up waiting for: $*"
    fi
    sleep 0.02
  done
}

fail() {
  echo "error: $1" >&2
  exit 1
}

main "$@"

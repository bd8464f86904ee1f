#!/usr/bin/env bash
# What users do most, by the given cachegap command and away from the checkout.
set -euo pipefail
cachegap=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

"$cachegap" list >/dev/null
"$cachegap" check
"$cachegap" compare placement-small routing-small hierarchy-small --solvers auto,greedy,lru --seeds 2 \
    --sweep capacity=20%,30% --time-limit 5 --out study
seq 2000 | awk 'BEGIN { print "time,url,bytes" } { id = int(200 * rand() ^ 3); print $1 ",/" id "," 100 + id }' |
    gzip >log.csv.gz
"$cachegap" compare log.csv.gz --capacity 10% --ttl 10min --out report | tee table
grep -q "^Reference: .*proven by" table
test -s study/report.html -a -s report/report.html

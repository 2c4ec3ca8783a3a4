#!/bin/sh
# Made home.tar.gz, which has one of each stored format at version 1. A later format gets a folder of its own.
# Run it with `propnet` on the PATH, as: unshare --map-root-user --mount sh make.sh
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/home.tar.gz
mount -t tmpfs none /srv
cd /srv
export USER=auditor

printf 'shop,amount\nhill,5\nhill,9000\nharbour,7\n' > sales.csv
printf '{"shop": "hill", "at": "2026-01-31T10:%s:00Z"}\n' 00 01 > visits.jsonl
echo 'not json' >> visits.jsonl
printf '{"op": "%s", "before": null, "after": {"id": 1, "price": %s}}\n' c 3 u 4 > prices.jsonl
mkdir site
printf 'name,balance\nnorth,12\n' > site/client.csv

propnet kv policy 'enable_dataprov_access /plant/pump'
propnet kv put '/plant/pump(id=7)/state' running
propnet kv put '/plant/notes(id=7)/text' unrecorded
propnet sql --until-idle --at europe "
  CREATE TABLE totals AS SELECT shop, sum(amount) AS total FROM 'sales.csv' GROUP BY shop;
  CREATE TABLE codes AS SELECT * FROM (VALUES ('1'), ('2'), ('x')) AS given (code);
  INSERT INTO codes VALUES ('4');
  OPTIMIZE codes;
  DELETE FROM codes WHERE code = '2';
  ALTER TABLE codes ALTER COLUMN code TYPE INT DEFAULT -1 ON ERROR;
  CREATE TABLE pumps AS SELECT id, value FROM kv.plant.pump;
  CREATE VIEW large AS SELECT * FROM totals WHERE total > 6;
  CREATE CONNECTION prod TYPE postgres OPTIONS (host 'db.example', password ENV 'PASSWORD');
  CREATE SITE shop AT europe LOCATION 'site';
  CREATE POLICY names AS ship name from client to asia;
  CREATE TABLE clients AS SELECT * FROM client;
  CREATE STREAM visits (shop VARCHAR, at TIMESTAMP) USING json LOCATION 'visits.jsonl' OPTIONS (time 'at');
  CREATE STREAM prices USING json LOCATION 'prices.jsonl' OPTIONS (category 'changelog', key 'id');
  SELECT window_start, count(*) AS visits FROM visits WINDOW TUMBLING (SIZE 1 MINUTE) EMIT INTO minutes;
  SELECT sum(price) AS price FROM prices EMIT INTO worth"
propnet retract sales.csv --where 'amount = 9000' --reason typo
propnet token create reader --rights data > ./token

propnet serve --listen 127.0.0.1:0 2> log &
until url=$(grep -o 'http://.*' log); do sleep 1; done
curl --fail --noproxy '*' "$url/subjects/orders-value/versions" \
  --data '{"schema": "{\"type\": \"record\", \"name\": \"Order\", \"fields\": [{\"name\": \"id\", \"type\": \"long\"}]}"}'
kill $!
wait
rm -r log .propnet/spill
tar --create --gzip --file "$archive" --numeric-owner .

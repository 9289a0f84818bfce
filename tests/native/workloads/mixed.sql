-- Inserts, an index, a join and sorting. The parameter @scale scales the work.
CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT, weight INTEGER);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < @scale * 2000)
INSERT INTO item SELECT n, printf('item %d', n * 7919 % 10007), n * 31 % 1000 FROM counter;
CREATE INDEX by_name ON item(name);
SELECT count(*), sum(one.weight) FROM item one JOIN item other ON one.weight = other.id;
SELECT name, sum(weight) AS total FROM item GROUP BY name ORDER BY total DESC, name LIMIT 3;
SELECT count(*) FROM item WHERE name LIKE '%12%';

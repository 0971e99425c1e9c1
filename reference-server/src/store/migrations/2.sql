-- From this format on, a design's first delta can hold the files that it was imported from.

-- The entries of writes are kept for good. Those of other calls make way for newer ones.
ALTER TABLE audit ADD COLUMN permanent INTEGER NOT NULL DEFAULT 1;
CREATE INDEX audit_temporary ON audit (number) WHERE NOT permanent;

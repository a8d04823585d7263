-- A cache file of format version 1. Every later release must open it: never edit this.
PRAGMA application_id = 1262700880;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE results (
    key BLOB PRIMARY KEY, statistic REAL, pvalue REAL, distortion REAL, n_samples INTEGER, flag TEXT, checksum INTEGER
) WITHOUT ROWID;
INSERT INTO "results" VALUES(X'6B6579',0.5,0.25,0.125,100,'misfit',3142660007);
COMMIT;

-- One realm's history database. Change the passwords, then: psql -U postgres -f postgresql.sql
-- `rating_ops` is for offload, replay, restore and erase. `rating_reader` is for all the rest.
CREATE ROLE rating_ops LOGIN PASSWORD 'CHANGE-ME';
CREATE ROLE rating_reader LOGIN PASSWORD 'CHANGE-ME';
CREATE DATABASE ratings OWNER rating_ops;
REVOKE ALL ON DATABASE ratings FROM PUBLIC;
GRANT CONNECT ON DATABASE ratings TO rating_reader;
\connect ratings
-- Each rebuild makes new tables, so a grant on the present ones would not last.
ALTER DEFAULT PRIVILEGES FOR ROLE rating_ops GRANT SELECT ON TABLES TO rating_reader;

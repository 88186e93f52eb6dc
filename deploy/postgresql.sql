-- One realm's database. Change the passwords, then, as a role that may create roles and databases:
--   psql -f postgresql.sql
-- `rating_ops` is for the workers, and for commands that rebuild. `rating_reader` is for the rest.
CREATE ROLE rating_ops LOGIN PASSWORD 'CHANGE-ME';
CREATE ROLE rating_reader LOGIN PASSWORD 'CHANGE-ME';
-- An admin who is no superuser can act for a role only as its member.
GRANT rating_ops TO CURRENT_USER;
CREATE DATABASE ratings OWNER rating_ops;
REVOKE ALL ON DATABASE ratings FROM PUBLIC;
GRANT CONNECT ON DATABASE ratings TO rating_reader;
\connect ratings
-- Each rebuild makes new tables, so a grant on the present ones would not last.
ALTER DEFAULT PRIVILEGES FOR ROLE rating_ops GRANT SELECT ON TABLES TO rating_reader;

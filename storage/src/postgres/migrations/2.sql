-- When the store was made from a backup, in milliseconds since 1970.
ALTER TABLE store ADD restored bigint;

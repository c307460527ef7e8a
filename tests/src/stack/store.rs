//! Which store a stack has, and losing it.

use std::{env, fs};

use anyhow::{Result, bail};
use scratch_postgres::{Database, Server};

use super::Stack;

impl Stack {
    /// As [`Stack::on_redb`], but with a database of its own if `TEST_STORE` is `postgres`.
    pub fn new() -> Result<Self> {
        let mut stack = Self::on_redb()?;
        match env::var("TEST_STORE").as_deref().unwrap_or("redb") {
            "redb" => {}
            "postgres" => stack.use_new_database()?,
            _ => bail!("TEST_STORE is redb or postgres"),
        }
        Ok(stack)
    }

    /// The database that `TEST_STORE` gave it, if any.
    pub fn database(&self) -> Option<&Database> {
        self.database.as_ref()
    }

    /// Leaves the home with no store. No coordinator may be running.
    pub fn lose_store(&mut self) -> Result<()> {
        match self.database {
            Some(_) => self.use_new_database(),
            None => Ok(fs::remove_file(self.home().join("store.redb"))?),
        }
    }

    /// Goes on in the new home `restored`, with no store. The added carriers stay as they are.
    pub fn lose_home_and_store(&mut self) -> Result<()> {
        let (token, home) = (self.carrier_token()?, self.dir().join("restored"));
        self.env("RELAY_CARRIER_TOKEN", token.expose()).env("RELAY_HOME", home);
        if self.database.is_some() {
            self.use_new_database()?;
        }
        Ok(())
    }

    fn use_new_database(&mut self) -> Result<()> {
        let database = Server::shared()?.database()?;
        self.env("RELAY_DATABASE_URL", &database.url);
        self.database = Some(database);
        Ok(())
    }
}

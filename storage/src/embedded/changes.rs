//! Tables that note what is changed in them, so that the write-ahead log can repeat it.

use std::{cell::RefCell, ops::Deref};

use redb::{Key, Table, TableDefinition, TableHandle, Value, WriteTransaction};

use crate::Result;

/// A table's name, a key, and the key's new value unless it was removed.
pub type Change<'a> = (&'a str, &'a [u8], Option<&'a [u8]>);

/// The changes of one transaction, in order, as long as they fit in the room that they were given.
pub struct Changes(RefCell<Option<Noted>>);

pub struct Noted {
    changes: Vec<(String, Vec<u8>, Option<Vec<u8>>)>,
    pub bytes: usize,
    room: usize,
}

impl Changes {
    pub fn within(room: usize) -> Self {
        Self(RefCell::new(Some(Noted { changes: Vec::new(), bytes: 0, room })))
    }

    pub fn ignored() -> Self {
        Self(RefCell::new(None))
    }

    /// All that the transaction changed, or nothing if any change is missing.
    pub fn whole(self) -> Option<Noted> {
        self.0.into_inner()
    }

    fn note(&self, table: &str, key: &[u8], value: Option<&[u8]>) {
        let bytes = table.len() + key.len() + value.map_or(0, <[u8]>::len);
        match &mut *self.0.borrow_mut() {
            Some(noted) if noted.bytes + bytes <= noted.room => {
                noted.bytes += bytes;
                noted.changes.push((table.into(), key.into(), value.map(Vec::from)));
            }
            too_many => *too_many = None,
        }
    }
}

impl Noted {
    pub fn list(&self) -> Vec<Change<'_>> {
        let changes = self.changes.iter();
        changes.map(|(table, key, value)| (&**table, &**key, value.as_deref())).collect()
    }
}

/// It reads as a plain table. Every way to change it is below.
pub struct NotingTable<'a, K: Key + 'static, V: Value + 'static> {
    table: Table<'a, K, V>,
    changes: &'a Changes,
}

impl<'a, K: Key, V: Value> NotingTable<'a, K, V> {
    pub fn open(
        transaction: &'a WriteTransaction,
        definition: TableDefinition<K, V>,
        changes: &'a Changes,
    ) -> Result<Self> {
        Ok(Self { table: transaction.open_table(definition)?, changes })
    }

    pub fn insert(&mut self, key: K::SelfType<'_>, value: V::SelfType<'_>) -> Result<()> {
        self.table.insert(&key, &value)?;
        let (key, value) = (K::as_bytes(&key), V::as_bytes(&value));
        self.changes.note(self.table.name(), key.as_ref(), Some(value.as_ref()));
        Ok(())
    }

    /// Returns whether the key was there.
    pub fn remove(&mut self, key: K::SelfType<'_>) -> Result<bool> {
        let was_there = self.table.remove(&key)?.is_some();
        if was_there {
            self.changes.note(self.table.name(), K::as_bytes(&key).as_ref(), None);
        }
        Ok(was_there)
    }

    /// For any other change. The transaction then goes straight into the store's own file.
    pub fn unnoted(&mut self) -> &mut Table<'a, K, V> {
        self.changes.0.take();
        &mut self.table
    }
}

impl<'a, K: Key, V: Value> Deref for NotingTable<'a, K, V> {
    type Target = Table<'a, K, V>;

    fn deref(&self) -> &Self::Target {
        &self.table
    }
}

/// A table of any key and value.
pub trait AnyTable {
    fn name(&self) -> &str;
    fn repeat(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()>;
}

impl<K: Key, V: Value> AnyTable for NotingTable<'_, K, V> {
    fn name(&self) -> &str {
        self.table.name()
    }

    fn repeat(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        match value {
            Some(value) => self.insert(K::from_bytes(key), V::from_bytes(value)),
            None => self.remove(K::from_bytes(key)).map(drop),
        }
    }
}

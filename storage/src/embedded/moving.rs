//! The mark on a store that has moved into a database, which keeps it from ever sending again.

use std::{path::Path, sync::Arc};

use relay_disk::{Disk, RealDisk};

use super::{Embedded, database::Database};
use crate::{Error, Result};

impl Embedded {
    /// Also opens a marked store, and returns the id of the empty database that it was to move to.
    pub(crate) fn open_to_move(path: &Path) -> Result<(Self, Option<String>)> {
        path.metadata().map_err(Error::file(path))?;
        Self::open_marked(path, Arc::new(RealDisk))
    }

    pub(super) fn open_marked(path: &Path, disk: Arc<dyn Disk>) -> Result<(Self, Option<String>)> {
        let database = Database::open(path, disk)?;
        let new_id = uuid::Uuid::new_v4().simple().to_string();
        let ((id, epoch), restored, moved_to) = database.write_now(|tables| {
            Ok((tables.take_over(&new_id)?, tables.restored()?, tables.moved_to()?))
        })?;
        let (copying, callers, actions) = Default::default();
        Ok((Self { database, id, restored, epoch, copying, callers, actions }, moved_to))
    }

    pub(crate) async fn mark_moved(&self, to: &str) -> Result<()> {
        let to = to.to_owned();
        self.database.write(move |tables| tables.mark_moved(&to)).await
    }
}

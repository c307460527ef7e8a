//! A disk for tests, which fails at a chosen write and knows what a power cut would leave.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, MetadataExt},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use redb::{BackendError, Builder, Database, DatabaseError, StorageBackend};

use relay_disk::Disk;

const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One write or sync fails. A write is left half done.
    Error,
    /// So do all after it, for lack of space, until [`FaultyDisk::repair`].
    Full,
    /// The power goes, and with it everything that was not synced.
    PowerLoss,
    /// The power goes, and of what was not synced, random writes and sectors are kept.
    TornPowerLoss,
}

impl Fault {
    pub const ALL: [Self; 4] = [Self::Error, Self::Full, Self::PowerLoss, Self::TornPowerLoss];

    pub fn cuts_power(self) -> bool {
        matches!(self, Self::PowerLoss | Self::TornPowerLoss)
    }

    /// The faults to try at one write: all in a soak, and otherwise the next in turn.
    pub fn for_write(write: u64) -> &'static [Self] {
        let turn = write as usize % Self::ALL.len();
        if std::env::var_os("SOAK").is_some() { &Self::ALL } else { &Self::ALL[turn..=turn] }
    }
}

/// Clones are the same disk. It takes no locks.
#[derive(Clone, Debug, Default)]
pub struct FaultyDisk(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// Writes, syncs and changes of length so far.
    writes: u64,
    planned: Option<(u64, Fault)>,
    struck: bool,
    broken: Option<Fault>,
    /// Rises with each power cut. Whatever was open before one stays dead.
    boot: u64,
    /// By inode, which a rename keeps.
    files: HashMap<u64, Platter>,
}

/// The real file is what the operating system would show, and `durable` what it has stored.
#[derive(Debug)]
struct Platter {
    file: File,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

#[derive(Debug)]
enum Change {
    Length(usize),
    Bytes(usize, Vec<u8>),
}

#[derive(Debug)]
struct Handle {
    disk: FaultyDisk,
    file: File,
    inode: u64,
    boot: u64,
}

impl FaultyDisk {
    /// Has `fault` strike after `writes` more writes have worked.
    pub fn fail_after(&self, writes: u64, fault: Fault) {
        let mut state = self.state();
        (state.planned, state.struck) = (Some((state.writes + writes, fault)), false);
    }

    pub fn writes(&self) -> u64 {
        self.state().writes
    }

    pub fn has_struck(&self) -> bool {
        self.state().struck
    }

    /// Frees space or brings the power back, and calls off a fault that is still to come.
    pub fn repair(&self) {
        let mut state = self.state();
        (state.planned, state.broken) = (None, None);
    }

    pub fn cut_power(&self) -> io::Result<()> {
        self.state().cut_power(Fault::PowerLoss)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Disk for FaultyDisk {
    fn open(&self, builder: &Builder, file: File) -> Result<Database, DatabaseError> {
        let (metadata, mut state) = (file.metadata()?, self.state());
        let mut durable = vec![0; metadata.len() as usize];
        file.read_exact_at(&mut durable, 0)?;
        let platter = Platter { file: file.try_clone()?, durable, unsynced: Vec::new() };
        state.files.entry(metadata.ino()).or_insert(platter);
        let handle = Handle { disk: self.clone(), file, inode: metadata.ino(), boot: state.boot };
        drop(state);
        builder.create_with_backend(handle)
    }
}

impl State {
    fn cut_power(&mut self, fault: Fault) -> io::Result<()> {
        let mut random = fastrand::Rng::with_seed(self.writes);
        let mut survives = || fault == Fault::TornPowerLoss && random.u8(..4) != 0;
        (self.broken, self.boot) = (Some(fault), self.boot + 1);
        for Platter { file, durable, unsynced } in self.files.values_mut() {
            for change in unsynced.drain(..) {
                match change {
                    _ if !survives() => {}
                    Change::Bytes(at, bytes) if !survives() => {
                        let sectors = (at..).step_by(SECTOR).zip(bytes.chunks(SECTOR));
                        for (at, sector) in sectors.filter(|_| survives()) {
                            Change::Bytes(at, sector.to_vec()).store(durable);
                        }
                    }
                    whole => whole.store(durable),
                }
            }
            file.set_len(durable.len() as u64)?;
            file.write_all_at(durable, 0)?;
        }
        Ok(())
    }
}

impl Change {
    fn store(self, durable: &mut Vec<u8>) {
        match self {
            Self::Length(length) => match length.checked_sub(durable.len()) {
                Some(more) => durable.append(&mut vec![0; more]),
                None => durable.truncate(length),
            },
            // Bytes beyond a length that was itself lost are lost with it.
            Self::Bytes(at, bytes) => {
                if let Some(place) = durable.get_mut(at..at + bytes.len()) {
                    place.copy_from_slice(&bytes);
                }
            }
        }
    }
}

impl Handle {
    fn powered(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.disk.state();
        let off = state.boot != self.boot || state.broken.is_some_and(Fault::cuts_power);
        if off { Err(io::Error::other("the power is off")) } else { Ok(state) }
    }

    /// Makes one change, or with none, a sync.
    fn change(&self, mut change: Option<Change>) -> io::Result<()> {
        let mut state = self.powered()?;
        let now = state.writes;
        let fault = state.planned.take_if(|(at, _)| *at == now).map(|(_, fault)| fault);
        state.writes += 1;
        state.struck |= fault.is_some();
        let fault = fault.or(state.broken);
        match (&mut change, fault) {
            (Some(Change::Bytes(_, bytes)), Some(_)) => bytes.truncate(bytes.len() / 2),
            (_, Some(_)) => change = None,
            (_, None) => {}
        }
        match &change {
            Some(Change::Length(length)) => self.file.set_len(*length as u64)?,
            Some(Change::Bytes(at, bytes)) => self.file.write_all_at(bytes, *at as u64)?,
            None => {}
        }
        let platter = state.files.get_mut(&self.inode).ok_or(ErrorKind::NotFound)?;
        if change.is_none() && fault.is_none() {
            platter.unsynced.drain(..).for_each(|change| change.store(&mut platter.durable));
        }
        platter.unsynced.extend(change);
        match fault {
            None => Ok(()),
            Some(Fault::Error) => Err(io::Error::other("the disk failed")),
            Some(Fault::Full) => {
                state.broken = fault;
                Err(ErrorKind::StorageFull.into())
            }
            Some(fault) => state.cut_power(fault).and(Err(io::Error::other("the power went"))),
        }
    }
}

impl StorageBackend for Handle {
    fn len(&self) -> Result<u64, BackendError> {
        let _on = self.powered()?;
        Ok(self.file.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let _on = self.powered()?;
        Ok(self.file.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        Ok(self.change(Some(Change::Length(len as usize)))?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.change(None)?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.change(Some(Change::Bytes(offset as usize, data.to_vec())))?)
    }
}

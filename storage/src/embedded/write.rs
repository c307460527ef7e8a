//! Every change to the tables. A refusal comes before the first change, since others share the
//! transaction.

use redb::{ReadTransaction, ReadableTable, WriteTransaction};
use relay_rules::{Binding, Caller, Exchange, Reason, State, Time, limits};

use super::{
    changes::{AnyTable, Change, Changes, NotingTable},
    tables::{self, *},
};
use crate::{
    Commit, Epoch, Error, FORMAT, Part, Record, Request, Result, Stage,
    forms::{Stored, encode},
    refusal,
};

pub struct Tables<'a> {
    meta: NotingTable<'a, &'static str, Json>,
    bindings: NotingTable<'a, &'static str, Json>,
    callers: NotingTable<'a, &'static str, Json>,
    schedules: NotingTable<'a, &'static str, Json>,
    lanes: NotingTable<'a, &'static str, Json>,
    exchanges: NotingTable<'a, u64, Json>,
    requests: NotingTable<'a, u64, &'static str>,
    endings: NotingTable<'a, u64, Ending>,
    pieces: NotingTable<'a, (u64, u8, u32), &'static str>,
    attachments: NotingTable<'a, (u64, u32), &'static [u8]>,
    ids: NotingTable<'a, (&'static str, &'static str), u64>,
    open: NotingTable<'a, (&'static str, u64), ()>,
    counts: NotingTable<'a, &'static str, u64>,
    facets: NotingTable<'a, (&'static str, u64), ()>,
    finished: NotingTable<'a, (u64, u64), ()>,
    unsynced: NotingTable<'a, u64, u8>,
}

fn put(table: &mut NotingTable<&str, Json>, key: &str, value: &impl Stored) -> Result<()> {
    table.insert(key, encode(value)?.as_slice())
}

impl<'a> Tables<'a> {
    pub fn open(transaction: &'a WriteTransaction, changes: &'a Changes) -> Result<Self> {
        Ok(Self {
            meta: NotingTable::open(transaction, META, changes)?,
            bindings: NotingTable::open(transaction, BINDINGS, changes)?,
            callers: NotingTable::open(transaction, CALLERS, changes)?,
            schedules: NotingTable::open(transaction, SCHEDULES, changes)?,
            lanes: NotingTable::open(transaction, LANES, changes)?,
            exchanges: NotingTable::open(transaction, EXCHANGES, changes)?,
            requests: NotingTable::open(transaction, REQUESTS, changes)?,
            endings: NotingTable::open(transaction, ENDINGS, changes)?,
            pieces: NotingTable::open(transaction, PIECES, changes)?,
            attachments: NotingTable::open(transaction, ATTACHMENTS, changes)?,
            ids: NotingTable::open(transaction, IDS, changes)?,
            open: NotingTable::open(transaction, OPEN, changes)?,
            counts: NotingTable::open(transaction, COUNTS, changes)?,
            facets: NotingTable::open(transaction, FACETS, changes)?,
            finished: NotingTable::open(transaction, FINISHED, changes)?,
            unsynced: NotingTable::open(transaction, UNSYNCED, changes)?,
        })
    }

    /// Makes a change that the write-ahead log holds.
    pub fn repeat(&mut self, (name, key, value): Change) -> Result<()> {
        let Self {
            meta,
            bindings,
            callers,
            schedules,
            lanes,
            exchanges,
            requests,
            endings,
            pieces,
            attachments,
            ids,
            open,
            counts,
            facets,
            finished,
            unsynced,
        } = self;
        let tables: [&mut dyn AnyTable; _] = [
            meta,
            bindings,
            callers,
            schedules,
            lanes,
            exchanges,
            requests,
            endings,
            pieces,
            attachments,
            ids,
            open,
            counts,
            facets,
            finished,
            unsynced,
        ];
        let unknown = || Error::Damaged(format!("its log names the unknown table {name}"));
        tables
            .into_iter()
            .find(|table| table.name() == name)
            .ok_or_else(unknown)?
            .repeat(key, value)
    }

    /// Takes over every lane. Returns the store's id, which is `new_id` if it had none.
    pub fn take_over(&mut self, new_id: &str) -> Result<(String, Epoch)> {
        let id = get(&*self.meta, "id")?.unwrap_or_else(|| new_id.to_owned());
        let epoch = get::<u64>(&*self.meta, "epoch")?.unwrap_or(0) + 1;
        self.set_meta("format", &FORMAT)?;
        self.set_meta("id", &id)?;
        self.set_meta("epoch", &epoch)?;
        Ok((id, Epoch(epoch)))
    }

    pub fn meta<T: Stored>(&self, key: &str) -> Result<Option<T>> {
        get(&*self.meta, key)
    }

    /// These facts go straight into the store's file, so that they hold in any copy of it.
    pub fn set_meta(&mut self, key: &str, value: &impl Stored) -> Result<()> {
        self.meta.unnoted().insert(key, encode(value)?.as_slice())?;
        Ok(())
    }

    pub fn put_binding(&mut self, binding: &Binding) -> Result<()> {
        if let Some(old) = get::<Binding>(&*self.bindings, &binding.name)? {
            if old.target != binding.target {
                return Err(refusal::bound_elsewhere(&old.name, old.target.as_str()));
            }
            if old.grants != binding.grants || old.readiness.mode != binding.readiness.mode {
                self.require_unused(&old.name)?;
            }
        }
        put(&mut self.bindings, &binding.name, binding)
    }

    pub fn delete_binding(&mut self, name: &str) -> Result<()> {
        self.require_unused(name)?;
        if !self.bindings.remove(name)? {
            return Err(Error::Refused(Reason::BindingNotFound.into()));
        }
        self.schedules.remove(name)?;
        Ok(())
    }

    fn require_unused(&self, name: &str) -> Result<()> {
        match self.count(&binding_facet(name))? {
            0 => Ok(()),
            count => Err(refusal::binding_in_use(name, count)),
        }
    }

    pub fn add_caller(&mut self, caller: &Caller) -> Result<()> {
        if self.callers.get(caller.name.as_str())?.is_some() {
            return Err(Error::Refused(Reason::TokenExists.into()));
        }
        put(&mut self.callers, &caller.name, caller)
    }

    pub fn remove_caller(&mut self, name: &str) -> Result<()> {
        let removed = self.callers.remove(name)?;
        removed.then_some(()).ok_or(Error::Refused(Reason::TokenNotFound.into()))
    }

    pub fn freeze(&mut self, mut new: Exchange, request: &Request, limit: u64) -> Result<Exchange> {
        let (key, binding) = (new.key(), &new.frozen.binding);
        let stored = get::<Binding>(&*self.bindings, &binding.name)?;
        if self.ids.get((key.caller.as_str(), key.id.as_str()))?.is_some() {
            Err(Error::Refused(Reason::IdConflict.into()))
        } else if stored.is_none_or(|it| it.target != binding.target || it.grants != binding.grants)
        {
            Err(refusal::binding_changed(&binding.name))
        } else if self.count(&caller_facet(&key.caller))? >= limit {
            Err(refusal::caller_limit(&key.caller, limit))
        } else if self.count(&lane_facet(&new))? >= limits::lane_room(new.is_steer()) {
            Err(refusal::lane_full())
        } else {
            new.sequence = self.exchanges.last()?.map_or(0, |(last, _)| last.value()) + 1;
            self.requests.insert(new.sequence, request.text.as_str())?;
            for (index, content) in (0..).zip(&request.attachments) {
                self.attachments.insert((new.sequence, index), content.as_slice())?;
            }
            self.add(&new)?;
            Ok(new)
        }
    }

    pub fn commit(&mut self, commit: &Commit) -> Result<()> {
        if get(&*self.meta, "epoch")? != Some(commit.epoch.0) {
            return Err(Error::Superseded);
        }
        // A finished exchange is never written again, so it has one receipt.
        for exchange in &commit.exchanges {
            self.open.get((commit.target.as_str(), exchange.sequence))?.ok_or(Error::Superseded)?;
        }
        for exchange in &commit.exchanges {
            self.put_exchange(exchange)?;
            if exchange.ending.is_some() {
                self.set_open(exchange, false)?;
                self.facets.remove((state_facet(State::Queued), exchange.sequence))?;
                self.facets.insert((state_facet(exchange.state()), exchange.sequence), ())?;
                self.index_ending(exchange)?;
                let text = |part| commit.text(exchange.sequence, part);
                self.put_ending(exchange.sequence, text(Part::Reply), text(Part::Receipt))?;
            }
        }
        let memory = commit.memory.as_ref();
        memory.map_or(Ok(()), |memory| put(&mut self.lanes, commit.target.as_str(), memory))
    }

    pub fn settle_wake_up(&mut self, settled: &Exchange) -> Result<()> {
        let was_owed = self.facets.remove((OWES_WAKE_UP, settled.sequence))?;
        if was_owed { self.put_exchange(settled) } else { Ok(()) }
    }

    pub fn prune(&mut self, until: Time, limit: usize) -> Result<Vec<Exchange>> {
        let mut old = Vec::new();
        for entry in self.finished.range(..=(until.0, u64::MAX))? {
            let (at, sequence) = entry?.0.value();
            if old.len() == limit {
                break;
            } else if self.facets.get((OWES_WAKE_UP, sequence))?.is_none() {
                old.push((at, sequence));
            }
        }
        let mut pruned = Vec::new();
        for (at, sequence) in old {
            let mut exchange = tables::exchange(&*self.exchanges, sequence)?;
            for facet in annotation_facets(&exchange) {
                self.facets.remove((facet.as_str(), sequence))?;
            }
            self.requests.remove(sequence)?;
            self.endings.remove(sequence)?;
            self.pieces
                .unnoted()
                .retain_in((sequence, 0, 0)..(sequence + 1, 0, 0), |_, _| false)?;
            for index in 0..exchange.frozen.attachments.len() as u32 {
                self.attachments.remove((sequence, index))?;
            }
            self.finished.remove((at, sequence))?;
            self.unsynced.insert(sequence, Stage::Pruned as u8)?;
            exchange.prune();
            self.put_exchange(&exchange)?;
            pruned.push(exchange);
        }
        Ok(pruned)
    }

    pub fn mark_synced(&mut self, synced: &[(u64, Stage)]) -> Result<()> {
        for (sequence, stage) in synced {
            if self.unsynced.get(sequence)?.is_some_and(|it| it.value() == *stage as u8) {
                self.unsynced.remove(*sequence)?;
            }
        }
        Ok(())
    }

    pub fn import(&mut self, record: &Record) -> Result<()> {
        match record {
            Record::Binding(binding) => put(&mut self.bindings, &binding.name, binding),
            Record::Caller(caller) => put(&mut self.callers, &caller.name, caller),
            Record::Lane(target, memory) => put(&mut self.lanes, target.as_str(), memory),
            Record::Schedule(schedule) => put(&mut self.schedules, &schedule.binding, schedule),
            Record::Attachment(sequence, index, content) => {
                self.attachments.insert((*sequence, *index), content.0.as_slice())
            }
            Record::Exchange(exchange, [request, reply, receipt]) => {
                if let Some(request) = request {
                    self.requests.insert(exchange.sequence, request.as_str())?;
                }
                if reply.is_some() || receipt.is_some() {
                    self.put_ending(exchange.sequence, reply.as_deref(), receipt.as_deref())?;
                }
                self.add(exchange)
            }
        }
    }

    /// Makes every table that does not follow from the exchanges what it is in `old`.
    pub fn copy_other_tables(&mut self, old: &ReadTransaction) -> Result<()> {
        for (definition, table) in [
            (META, &mut self.meta),
            (BINDINGS, &mut self.bindings),
            (CALLERS, &mut self.callers),
            (SCHEDULES, &mut self.schedules),
            (LANES, &mut self.lanes),
        ] {
            for entry in old.open_table(definition)?.iter()? {
                let (key, value) = entry?;
                table.insert(key.value(), value.value())?;
            }
        }
        self.unsynced.unnoted().retain(|_, _| false)?;
        for entry in old.open_table(UNSYNCED)?.iter()? {
            let (sequence, stage) = entry?;
            self.unsynced.insert(sequence.value(), stage.value())?;
        }
        Ok(())
    }

    fn add(&mut self, exchange: &Exchange) -> Result<()> {
        let (frozen, sequence) = (&exchange.frozen, exchange.sequence);
        self.put_exchange(exchange)?;
        self.ids.insert((frozen.key.caller.as_str(), frozen.key.id.as_str()), sequence)?;
        for facet in all_facets(exchange) {
            self.facets.insert((facet.as_str(), sequence), ())?;
        }
        if exchange.ending.is_some() {
            return self.index_ending(exchange);
        }
        self.unsynced.insert(sequence, Stage::Frozen as u8)?;
        self.set_open(exchange, true)
    }

    fn put_exchange(&mut self, exchange: &Exchange) -> Result<()> {
        self.exchanges.insert(exchange.sequence, encode(exchange)?.as_slice())
    }

    fn put_ending(
        &mut self,
        sequence: u64,
        reply: Option<&str>,
        receipt: Option<&str>,
    ) -> Result<()> {
        let reply = reply.map(|text| self.put_pieces(sequence, Part::Reply, text)).transpose()?;
        let receipt =
            receipt.map(|text| self.put_pieces(sequence, Part::Receipt, text)).transpose()?;
        self.endings.insert(sequence, (reply, receipt))
    }

    /// Stores all of `text` but its first piece, which it returns.
    fn put_pieces<'t>(&mut self, sequence: u64, part: Part, text: &'t str) -> Result<&'t str> {
        let split = |text: &'t str| text.split_at(text.floor_char_boundary(PIECE_BYTES));
        let ((first, mut rest), mut place) = (split(text), 0);
        while !rest.is_empty() {
            let (piece, beyond) = split(rest);
            self.pieces.insert((sequence, piece_key(part), place), piece)?;
            (rest, place) = (beyond, place + 1);
        }
        Ok(first)
    }

    fn set_open(&mut self, exchange: &Exchange, open: bool) -> Result<()> {
        let in_lane = (exchange.target().as_str(), exchange.sequence);
        if open {
            self.open.insert(in_lane, ())?;
        } else {
            self.open.remove(in_lane)?;
        }
        let binding = binding_facet(&exchange.frozen.binding.name);
        for facet in [lane_facet(exchange), binding, caller_facet(&exchange.key().caller)] {
            match self.count(&facet)?.saturating_add_signed(if open { 1 } else { -1 }) {
                0 => self.counts.remove(facet.as_str()).map(drop)?,
                count => self.counts.insert(facet.as_str(), count)?,
            }
        }
        Ok(())
    }

    fn index_ending(&mut self, exchange: &Exchange) -> Result<()> {
        self.unsynced.insert(exchange.sequence, Stage::of(exchange) as u8)?;
        if let (Some(ending), false) = (&exchange.ending, exchange.pruned) {
            self.finished.insert((ending.at.0, exchange.sequence), ())?;
        }
        Ok(())
    }

    fn count(&self, facet: &str) -> Result<u64> {
        Ok(self.counts.get(facet)?.map_or(0, |count| count.value()))
    }
}

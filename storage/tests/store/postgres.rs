//! The store in PostgreSQL, and what it does for several coordinators.

use std::{path::Path, sync::Arc, time::Duration};

use relay_rules::{State, Time};
use relay_storage::{
    Embedded, Epoch, Erasure, Error, Ownership, Stage, Store, Work,
    backup::Restored,
    postgres::{Address, Membership, Postgres},
};
use scratch_postgres::{Database, Server};
use tokio::task::JoinSet;

use crate::{
    sample::*,
    suite::{Backend, suite},
};

struct Shared(Database);

impl Shared {
    fn membership(&self, home: &str) -> Membership {
        let address = Address::new(&self.0.url, None).unwrap();
        Membership { address, home: home.into(), lease: Duration::from_secs(3600), connections: 4 }
    }

    async fn join(&self, home: &str) -> Postgres {
        Postgres::open(&self.membership(home)).await.unwrap()
    }

    async fn two_with_a_binding() -> (Self, Postgres, Postgres) {
        let shared = Self::new().await;
        let (first, second) = (shared.join("first").await, shared.join("second").await);
        bind(&first, &["a"]).await;
        (shared, first, second)
    }
}

impl Backend for Shared {
    async fn new() -> Self {
        Self(Server::shared().unwrap().database().unwrap())
    }

    async fn open(&self) -> Arc<dyn Store> {
        Arc::new(self.join("home").await)
    }

    async fn restore(&self, backup: &Path) -> Result<Restored, Error> {
        let scratch = tempfile::tempdir().unwrap();
        Postgres::restore(&self.membership("home"), backup, scratch.path(), crate::sample::RESTORED)
            .await
    }
}

suite!(Shared);

#[tokio::test]
async fn coordinators_that_start_together_make_one_schema() {
    let shared = Shared::new().await;
    let mut starts = JoinSet::new();
    for n in 0..6 {
        let membership = shared.membership(&n.to_string());
        starts.spawn(async move { Postgres::open(&membership).await.unwrap().id().to_owned() });
    }
    let id = starts.join_all().await;
    assert_eq!(id, vec![shared.0.sql("SELECT id FROM relay.store").unwrap(); 6]);
}

#[tokio::test]
async fn a_newer_schema_is_refused_untouched_and_ends_older_leases() {
    let shared = Shared::new().await;
    let older = shared.join("older").await;
    shared.0.sql("INSERT INTO relay.migrations VALUES (99)").unwrap();
    assert!(matches!(
        Postgres::open(&shared.membership("late")).await,
        Err(Error::NewerFormat(99))
    ));
    assert_eq!(
        shared.0.sql("SELECT home FROM relay.coordinators WHERE number > 0").unwrap(),
        "older"
    );
    assert!(matches!(older.renew(().into()).await, Err(Error::NewerFormat(99))));
}

#[tokio::test]
async fn a_copy_of_a_home_displaces_the_original() {
    let shared = Shared::new().await;
    let (original, copy) = (shared.join("home").await, shared.join("home").await);
    assert!(matches!(original.renew(().into()).await, Err(Error::InUse)));
    copy.renew(().into()).await.unwrap();
}

#[tokio::test]
async fn a_lane_changes_owner_only_when_the_lease_has_lapsed() {
    let (shared, first, second) = Shared::two_with_a_binding().await;
    let exchange = freeze(&first, "a", "1").await;
    let epoch = claim(&first, &target("a")).await;
    assert!(matches!(second.claim(&target("a")).await, Err(Error::Superseded)));
    assert_eq!(second.take_over(9).await.unwrap(), []);
    first.commit(progress(&exchange, epoch)).await.unwrap();

    shared.0.sql("UPDATE relay.coordinators SET expires = now() WHERE home = 'first'").unwrap();
    assert_eq!(second.take_over(9).await.unwrap(), [Work::Lane(target("a"))]);
    first.renew(().into()).await.unwrap();
    // Not even the new owner's epoch, which a promoted replica could have given out twice.
    for epoch in [epoch, Epoch(epoch.0 + 1)] {
        assert!(matches!(first.commit(progress(&exchange, epoch)).await, Err(Error::Superseded)));
    }
    finish(&second, &exchange, State::Completed, 5).await;
    assert_eq!(second.owned().await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_orphaned_lane_goes_to_one_survivor() {
    let shared = Shared::new().await;
    let departed = shared.join("departed").await;
    for name in (0..40).map(|n| n.to_string()) {
        bind(&departed, &[&name]).await;
        freeze(&departed, &name, &name).await;
    }
    assert_eq!(departed.take_over(99).await.unwrap().len(), 40);
    let mut survivors = Vec::new();
    for n in 0..4 {
        survivors.push(shared.join(&n.to_string()).await);
    }
    departed.leave().await.unwrap();
    let taken =
        futures_util::future::join_all(survivors.iter().map(|survivor| survivor.take_over(10)))
            .await;
    for (survivor, taken) in survivors.iter().zip(taken) {
        assert_eq!((taken.unwrap().len(), survivor.owned().await.unwrap().len()), (10, 10));
    }
}

#[tokio::test]
async fn a_forwarded_action_follows_the_lane_until_it_is_discarded_or_the_lane_empties() {
    let (_shared, first, second) = Shared::two_with_a_binding().await;
    let actions = async |store: &Postgres| -> Vec<Option<String>> {
        store
            .collect()
            .await
            .unwrap()
            .into_iter()
            .map(|it| Some(it.action?.as_str()?.into()))
            .collect()
    };
    let one = freeze(&first, "a", "1").await;
    claim(&first, &target("a")).await;
    let two = freeze(&second, "a", "2").await;
    let number = second.forward(&target("a"), "inspect".into()).await.unwrap();
    assert_eq!(actions(&second).await, []);
    assert_eq!(actions(&first).await, [None, Some("inspect".into())]);

    first.leave().await.unwrap();
    assert!(second.claim(&target("a")).await.unwrap().has_forwarded);
    assert_eq!(actions(&second).await, [Some("inspect".into())]);
    second.settle(number, true).await.unwrap();
    assert!(!second.claim(&target("a")).await.unwrap().has_forwarded);
    assert!(!first.is_pending(number).await.unwrap());

    let number = first.forward(&target("a"), "cancel".into()).await.unwrap();
    for exchange in [one, two] {
        assert!(first.is_pending(number).await.unwrap());
        finish(&second, &exchange, State::Completed, 5).await;
    }
    assert_eq!(actions(&first).await, []);
    assert!(!first.is_pending(number).await.unwrap());
}

#[tokio::test]
async fn a_schedule_takes_each_revision_once_and_only_from_its_newest_owner() {
    let (_shared, first, second) = Shared::two_with_a_binding().await;
    let at = |revision| {
        let mut schedule = schedule("a");
        schedule.revision = revision;
        schedule
    };
    assert!(first.advance_schedule(&at(1), None).await.unwrap());
    assert!(!second.advance_schedule(&at(1), None).await.unwrap());
    let epoch = first.claim_schedule("a").await.unwrap();
    assert_eq!(second.claim_schedule("a").await.unwrap(), None);
    assert!(first.advance_schedule(&at(2), epoch).await.unwrap());

    assert!(second.advance_schedule(&at(3), None).await.unwrap());
    assert!(!first.advance_schedule(&at(3), epoch).await.unwrap());
    assert!(second.claim_schedule("a").await.unwrap() > epoch);
    assert!(matches!(first.advance_schedule(&at(4), epoch).await, Err(Error::Superseded)));
    assert_eq!(first.schedule("a").await.unwrap(), Some(at(3)));
}

#[tokio::test]
async fn every_coordinator_is_told_of_a_pruning() {
    let (_shared, first, second) = Shared::two_with_a_binding().await;
    let exchange = finish(&first, &freeze(&first, "a", "1").await, State::Completed, 5).await;
    assert_eq!(second.unsynced(0, 9).await.unwrap(), []);
    first.prune(Time(5), 9).await.unwrap();
    first.mark_synced(vec![(exchange.sequence, Stage::Pruned)]).await.unwrap();
    assert_eq!(first.unsynced(0, 9).await.unwrap(), []);
    assert_eq!(ids(&second.unremoved(0, 9).await.unwrap()), ["1"]);
}

#[tokio::test]
async fn a_rewrite_succeeds_only_once_the_deleted_text_has_left_the_file() {
    let (shared, store, _) = Shared::two_with_a_binding().await;
    let is_in_file = || {
        shared.0.sql("CHECKPOINT").unwrap();
        let file = "pg_read_binary_file(pg_relation_filepath('relay.texts'))";
        shared.0.sql(&format!("SELECT position('reply walrus' IN {file}) > 0")).unwrap() == "t"
    };
    finish(&store, &freeze(&store, "a", "walrus").await, State::Completed, 5).await;
    let (reader, connection) =
        tokio_postgres::connect(&shared.0.url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    reader.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await.unwrap();
    store.prune(Time(5), 9).await.unwrap();

    let failure = async || store.rewrite(&["relay.texts"], 0).await.unwrap_err().to_string();
    assert!(failure().await.contains("an older transaction"));
    assert!(is_in_file());
    reader.batch_execute("SELECT FROM relay.texts").await.unwrap();
    assert!(failure().await.contains("locked"));

    reader.batch_execute("COMMIT").await.unwrap();
    assert_eq!(store.erase_deleted().await.unwrap(), Erasure::Done);
    assert!(!is_in_file());
}

/// A redb store with one finished and one unfinished exchange, and what it exports.
async fn embedded(path: &Path) -> Vec<relay_storage::Record> {
    let store = Embedded::open(path).unwrap();
    bind(&store, &["a"]).await;
    store.add_caller(caller("other")).await.unwrap();
    put_schedule(&store, schedule("a")).await;
    let mut commit = ending(
        &freeze(&store, "a", "1").await,
        claim(&store, &target("a")).await,
        State::Completed,
        Time(5),
    );
    commit.memory = Some(Default::default());
    store.commit(commit).await.unwrap();
    freeze(&store, "a", "2").await;
    export(&store).await
}

#[tokio::test]
async fn a_store_moves_once_and_only_into_an_unused_database() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.redb");
    let records = embedded(&path).await;
    let migrate = async |to: &Shared| Postgres::migrate(&to.membership("home"), &path).await;
    let (occupied, ..) = Shared::two_with_a_binding().await;
    assert!(matches!(migrate(&occupied).await, Err(Error::Exists)));
    let shared = Shared::new().await;
    let early = shared.join("early").await;
    assert!(matches!(migrate(&shared).await, Err(Error::InUse)));
    assert_eq!(export(&Embedded::open(&path).unwrap()).await, records);

    early.leave().await.unwrap();
    for _ in 0..2 {
        let Restored { exchanges, unfinished, .. } = migrate(&shared).await.unwrap();
        assert_eq!((exchanges, unfinished), (2, 1));
    }
    let moved = shared.join("home").await;
    assert_eq!(export(&moved).await, records);
    assert_eq!(
        moved.take_over(9).await.unwrap(),
        [Work::Lane(target("a")), Work::Schedule("a".into())]
    );
    assert!(matches!(Embedded::open(&path), Err(Error::Moved)));
    assert!(matches!(migrate(&Shared::new().await).await, Err(Error::Moved)));
}

#[tokio::test]
async fn a_move_that_goes_wrong_never_leaves_two_stores() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.redb");
    let (records, shared) = (embedded(&path).await, Shared::new().await);
    shared.join("home").await;
    let migrate = async || Postgres::migrate(&shared.membership("home"), &path).await;
    let sabotage = |trigger: &str, deed: &str| {
        let function =
            format!("relay.sabotage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {deed}; END $$");
        let sql = format!(
            "DROP FUNCTION IF EXISTS relay.sabotage CASCADE; CREATE FUNCTION {function};
             CREATE {trigger} FOR EACH ROW EXECUTE FUNCTION relay.sabotage()"
        );
        shared.0.sql(&sql).unwrap();
    };

    sabotage("TRIGGER garble BEFORE INSERT ON relay.texts", "NEW.bytes := 'other'; RETURN NEW");
    assert!(migrate().await.unwrap_err().to_string().contains("the copy differs"));
    assert_eq!(export(&Embedded::open(&path).unwrap()).await, records);

    sabotage(
        "CONSTRAINT TRIGGER at_commit AFTER INSERT ON relay.texts INITIALLY DEFERRED",
        "RAISE 'no'",
    );
    assert!(migrate().await.is_err());
    assert!(matches!(Embedded::open(&path), Err(Error::Moved)));
    assert_eq!(shared.0.sql("SELECT count(*) FROM relay.exchanges").unwrap(), "0");

    shared.0.sql("DROP FUNCTION relay.sabotage CASCADE").unwrap();
    migrate().await.unwrap();
    assert_eq!(export(&shared.join("home").await).await, records);
}

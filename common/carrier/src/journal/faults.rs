//! Fails each write to the journal in turn, under a shell whose host counts what it is sent.

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use faulty_disk::{Fault, FaultyDisk};
use relay_proto::carrier::{carrier_service_server::CarrierService, *};
use sha2::{Digest, Sha256};
use tonic::Request;

use super::Journal;
use crate::{Action, Host, holds::Holds, shell::Shell};

/// Each is a submit or a seal of an attempt. The last submit comes too late.
const CALLS: [(bool, u8); 5] = [(true, 1), (false, 2), (true, 3), (false, 3), (true, 2)];

#[derive(Default)]
struct Counting(Mutex<Vec<String>>);

#[async_trait::async_trait]
impl Host for Counting {
    fn routes(&self) -> Vec<Route> {
        vec![Route { target_kind: "test".into(), can_send: true, ..Route::default() }]
    }

    async fn observe(&self, _: ObserveRequest) -> Observation {
        Observation::default()
    }

    async fn submit(&self, action: Action) -> Fate {
        self.0.lock().unwrap().push(action.attempt_id);
        Fate::acknowledged("sent")
    }

    async fn release(&self, _: &str) -> Cleanup {
        Cleanup::default()
    }
}

fn start(folder: &Path, disk: &FaultyDisk, host: &Arc<Counting>) -> Option<Shell> {
    let journal = Journal::open(&folder.join("journal.redb"), Arc::new(disk.clone()), 100);
    Some(Shell {
        feeds: Arc::new(crate::feeds::Feeds::new(host.clone())),
        host: host.clone(),
        journal: journal.ok()?,
        holds: Arc::new(Holds::new(host.clone(), Duration::MAX)),
        work: Default::default(),
        shutdown: Default::default(),
    })
}

fn id(attempt: u8) -> String {
    format!("{attempt:032x}")
}

/// `None` if the call failed.
async fn call(
    shell: &Shell,
    (submit, attempt): (bool, u8),
    seen: &JournalPosition,
) -> Option<Fate> {
    let (target, attempt_id, journal_seen) = ("test:a".into(), id(attempt), Some(seen.clone()));
    if !submit {
        let request = ReleaseRequest { target, attempt_id, journal_seen, keep_hold: true };
        return shell.release(Request::new(request)).await.ok()?.into_inner().fate;
    }
    let request = SubmitRequest {
        target,
        attempt_id,
        journal_seen,
        kind: SubmitKind::Message.into(),
        text: "hello".into(),
        sha256: hex::encode(Sha256::digest("hello")),
        expected_boundary: Some(Boundary::default()),
        ..SubmitRequest::default()
    };
    shell.submit(Request::new(request)).await.ok()?.into_inner().fate
}

/// Returns false if the fault came too late to strike.
async fn suffer(write: u64, fault: Fault) -> bool {
    let case = format!("{fault:?} at write {write}");
    let (folder, disk) = (tempfile::tempdir().unwrap(), FaultyDisk::default());
    let (host, mut answers, mut seen) = (Arc::default(), Vec::new(), None);
    disk.fail_after(write, fault);

    // Every call is made with the fault, again once it is over, and again after a power cut.
    let mut running = None;
    for round in 0..3 {
        running = running.or_else(|| start(folder.path(), &disk, &host));
        assert!(round == 0 || running.is_some(), "{case}: the journal cannot be opened");
        if let Some(shell) = &running {
            let seen = seen.get_or_insert_with(|| shell.journal.position());
            for made in CALLS {
                let fate = call(shell, made, seen).await;
                assert!(round == 0 || fate.is_some(), "{case}: {made:?} still fails");
                answers.extend(fate.map(|fate| (made.1, fate)));
            }
        }
        if round == 1 {
            disk.cut_power().unwrap();
        }
        if let Some(shell) = running.take_if(|_| round > 0 || fault.cuts_power()) {
            shell.journal.close().await;
        }
        disk.repair();
    }

    for (attempt, fate) in answers {
        let sends = host.0.lock().unwrap().iter().filter(|sent| **sent == id(attempt)).count();
        let allowed = match fate.outcome() {
            Outcome::Acknowledged => 1..=1,
            Outcome::NotAccepted => 0..=0,
            _ => 0..=1,
        };
        assert!(allowed.contains(&sends), "{case}: {sends} sends of {attempt}, with {fate:?}");
        let lost = fate.obstacle.is_some_and(|it| it.code() == ObstacleCode::JournalLost);
        assert!(!lost, "{case}: a position that was shown has been lost");
    }
    disk.has_struck()
}

#[tokio::test]
async fn whichever_write_fails_no_attempt_is_sent_twice_or_after_its_seal() {
    let mut write = 0;
    loop {
        for fault in Fault::for_write(write) {
            if !suffer(write, *fault).await {
                return assert!(write > 20, "only {write} writes were made");
            }
        }
        write += 1;
    }
}

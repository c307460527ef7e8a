//! What the coordinator relies on, as cases that every backend must pass.

pub mod exchanges;
pub mod lanes;
pub mod lists;
pub mod names;
pub mod upkeep;

use std::{path::Path, sync::Arc};

use relay_storage::{Error, Store, backup::Restored};

/// A place for one store, empty at first.
pub trait Backend: Sized {
    async fn new() -> Self;
    /// Starts a coordinator's use of the store. The one before has been dropped.
    async fn open(&self) -> Arc<dyn Store>;
    async fn restore(&self, backup: &Path) -> Result<Restored, Error>;
}

/// Makes a test of each case for one [`Backend`].
macro_rules! suite {
    ($backend:ty) => {
        $crate::suite::suite! { $backend:
            names::bindings_are_listed_by_name_in_pages
            names::a_name_keeps_its_target
            names::a_binding_in_use_cannot_change
            names::a_caller_is_added_once
            names::a_schedule_goes_with_its_binding
            exchanges::a_frozen_exchange_outlasts_a_restart_byte_for_byte
            exchanges::an_id_is_taken_once_for_each_caller
            exchanges::of_racing_starts_with_one_id_one_wins
            exchanges::a_changed_binding_takes_no_exchange
            exchanges::a_caller_stays_within_its_limit
            exchanges::a_lane_stays_within_its_limit
            lanes::a_lane_holds_its_targets_unfinished_exchanges_in_order
            lanes::a_reader_that_follows_a_lane_misses_nothing
            lanes::a_step_is_stored_whole
            lanes::a_long_reply_is_kept_whole_until_it_is_pruned
            lanes::an_earlier_owner_changes_nothing
            lanes::a_finished_exchange_is_never_written_again
            lists::every_filter_pages_through_exactly_what_it_admits
            lists::ids_are_found_by_their_beginning_within_one_caller
            upkeep::pruning_drops_content_and_keeps_the_id
            upkeep::erasing_changes_no_record_and_loses_no_write
            upkeep::files_stay_unsynced_until_marked_at_their_stage
            upkeep::a_backup_restores_everything_and_sends_nothing
            upkeep::a_damaged_backup_restores_nothing
        }
    };
    ($backend:ty: $($module:ident::$case:ident)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $case() {
            $crate::suite::$module::$case(<$backend as $crate::suite::Backend>::new().await).await
        }
    )*};
}
pub(crate) use suite;

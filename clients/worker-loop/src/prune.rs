//! Deleting the loops' own copies of instructions and handovers.

use std::{path::Path, time::Duration};

use relay_kit::Outcome;
use relay_service::Home;

use crate::{
    folder::{Folder, Text},
    state::Step,
};

/// A temporary file that is younger than this may still be written to.
const WRITING: Duration = Duration::from_secs(60);

/// Removes the texts that were written at least `age` ago, unless an open step needs them.
pub fn prune(home: &Home, age: Duration) -> Outcome {
    let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    for folder in Folder::all(home)? {
        folder.sweep(|path| {
            written(path).is_some_and(|time| time.elapsed().unwrap_or_default() >= age.max(WRITING))
        });
        let saved = written(&folder.state_path());
        let Some(state) = folder.load()? else { continue };
        let is_posting = matches!(state.step, Step::Opening | Step::Posting);
        for (text, is_needed) in
            [(Text::Instruction, state.step == Step::Working), (Text::Handover, is_posting)]
        {
            // A text that is newer than the state belongs to a step that is just beginning.
            let is_old = written(&folder.path(text)).is_some_and(|time| {
                Some(time) < saved && time.elapsed().unwrap_or_default() >= age
            });
            if is_old && !is_needed {
                folder.remove(text)?;
            }
        }
    }
    Ok(())
}

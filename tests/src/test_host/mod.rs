//! An instant, scriptable host that keeps its own log of what it was sent.

mod carry;
mod conversation;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use relay_carrier::{Action, Live};
use relay_proto::carrier::{Mode, Obstacle, Role, Route, Turn, TurnEnd, Witness};
use tokio::sync::watch;

use self::conversation::Conversation;

/// Conversations in memory. Unless told otherwise it answers `x` with `re: x` at once.
pub struct TestHost(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

struct State {
    switches: Switches,
    conversations: HashMap<String, Conversation>,
    sends: Vec<Action>,
    preparations: usize,
    submits: usize,
    reads: Vec<SystemTime>,
    options_read: Vec<(bool, BTreeMap<String, String>)>,
    /// By target, for its newest attempt.
    live: HashMap<String, Arc<Live>>,
}

/// Makes the answer to a request. `None` leaves the turn running until the test ends it.
pub type Model = Box<dyn FnMut(&str) -> Option<String> + Send>;

/// How the host behaves. Change it at any time with [`TestHost::set`].
pub struct Switches {
    /// What the carrier declares. The host obeys `gets_events` and `stores_attempt_id`.
    pub route: Route,
    pub mode: Mode,
    pub model: Model,
    /// How long the model takes.
    pub reply_delay: Duration,
    /// Who vouches for a turn's end.
    pub witness: Witness,
    /// Hides the conversation and refuses every send, as a denial or an outage does.
    pub obstacle: Option<Obstacle>,
    /// Refuses every send, while reading goes on.
    pub refuse_sends: Option<Obstacle>,
    /// Marks every read as cut off.
    pub cut_off: bool,
    /// While set, a submit waits before its attempt is journalled.
    pub stall_before_record: bool,
    /// While set, a submit waits before it touches the conversation.
    pub stall_before_send: bool,
    /// While set, a submit waits after it has sent.
    pub stall_after_send: bool,
    /// A send arrives, but its outcome is reported as unknown.
    pub lose_acknowledgement: bool,
    /// A send is logged and acknowledged, but never appears.
    pub lose_message: bool,
    /// A send appears without its last attachment.
    pub lose_attachment: bool,
    /// What every read says of its conversation.
    pub title: String,
    pub folder: String,
    /// What a read that is made in order to bind pins.
    pub pinned_options: BTreeMap<String, String>,
    /// Names a frame around each message that is sent, whatever the route declares.
    pub frame: String,
}

impl TestHost {
    /// A host whose targets are `<kind>:<id>`.
    pub fn new(kind: &str) -> Arc<Self> {
        let switches = Switches {
            route: Route {
                target_kind: kind.to_owned(),
                can_observe: true,
                can_send: true,
                can_steer: true,
                gets_events: true,
                stores_attempt_id: true,
                attachment_types: vec!["*/*".into()],
                ..Route::default()
            },
            mode: Mode::Agent,
            model: Box::new(|text| Some(format!("re: {text}"))),
            reply_delay: Duration::ZERO,
            witness: Witness::Host,
            obstacle: None,
            refuse_sends: None,
            cut_off: false,
            stall_before_record: false,
            stall_before_send: false,
            stall_after_send: false,
            lose_acknowledgement: false,
            lose_message: false,
            lose_attachment: false,
            title: String::new(),
            folder: String::new(),
            pinned_options: BTreeMap::new(),
            frame: String::new(),
        };
        let state = State {
            switches,
            conversations: HashMap::new(),
            sends: Vec::new(),
            preparations: 0,
            submits: 0,
            reads: Vec::new(),
            options_read: Vec::new(),
            live: HashMap::new(),
        };
        Arc::new(Self(Arc::new(Shared { state: state.into(), changed: watch::Sender::new(()) })))
    }

    /// Changes the switches, which counts as an event in every conversation.
    pub fn set(&self, change: impl FnOnce(&mut Switches)) {
        self.0.change(|state| {
            change(&mut state.switches);
            state.conversations.values_mut().for_each(|conversation| conversation.revision += 1);
        });
    }

    pub fn reply_with(&self, model: impl FnMut(&str) -> Option<String> + Send + 'static) {
        self.0.state().switches.model = Box::new(model);
    }

    /// Leaves each turn running until [`TestHost::finish`] or [`TestHost::end`].
    pub fn reply_manually(&self) {
        self.reply_with(|_| None);
    }

    /// Makes an empty conversation and returns its target.
    pub fn conversation(&self) -> String {
        let kind = self.0.state().switches.route.target_kind.clone();
        let target = format!("{kind}:{}", uuid::Uuid::new_v4());
        self.create(&target);
        target
    }

    /// Makes an empty conversation under a target of the test's choosing.
    pub fn create(&self, target: &str) {
        self.0.state().conversations.insert(target.to_owned(), Conversation::default());
    }

    /// Someone else's message, which joins the running turn or starts one. Returns its id.
    pub fn say(&self, target: &str, text: &str) -> String {
        self.0.update(target, |conversation| conversation.add(Role::User, text, ""))
    }

    /// Completes the running turn with `answer`.
    pub fn finish(&self, target: &str, answer: &str) {
        self.0.end(target, Some(answer), TurnEnd::Completed);
    }

    /// Ends the running turn without an answer.
    pub fn end(&self, target: &str, end: TurnEnd) {
        self.0.end(target, None, end);
    }

    /// Any other change, such as commentary or a revert.
    pub fn edit<T>(&self, target: &str, edit: impl FnOnce(&mut Vec<Turn>) -> T) -> T {
        self.0.update(target, |conversation| {
            conversation.revision += 1;
            edit(&mut conversation.turns)
        })
    }

    /// Where to write the live text of the running attempt, once it is being followed.
    pub async fn live(&self, target: &str) -> Arc<Live> {
        self.0.until(|state| state.live.contains_key(target)).await;
        self.0.state().live[target].clone()
    }

    /// Everything that the host took, in order.
    pub fn sends(&self) -> Vec<Action> {
        self.0.state().sends.clone()
    }

    /// The texts of [`TestHost::sends`].
    pub fn sent(&self) -> Vec<String> {
        self.sends().into_iter().map(|action| action.text).collect()
    }

    /// How many submits have waited for [`Switches::stall_before_record`].
    pub fn preparations(&self) -> usize {
        self.0.state().preparations
    }

    /// How many submits have begun, stalled and refused ones included.
    pub fn submits(&self) -> usize {
        self.0.state().submits
    }

    /// When each read began.
    pub fn reads(&self) -> Vec<SystemTime> {
        self.0.state().reads.clone()
    }

    /// The options that the reads since the last call came with, each with whether it was made in
    /// order to bind. A run of reads that were alike is listed once.
    pub fn take_options_read(&self) -> Vec<(bool, BTreeMap<String, String>)> {
        std::mem::take(&mut self.0.state().options_read)
    }

    pub fn is_held(&self, target: &str) -> bool {
        self.0.state().conversations.get(target).is_some_and(|conversation| conversation.held)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    fn update<T>(&self, target: &str, update: impl FnOnce(&mut Conversation) -> T) -> T {
        self.change(|state| update(state.conversations.get_mut(target).expect("a known target")))
    }

    fn end(&self, target: &str, answer: Option<&str>, end: TurnEnd) {
        let witness = self.state().switches.witness;
        self.update(target, |conversation| conversation.end(answer, end, witness));
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        let _ = self.changed.subscribe().wait_for(|()| holds(&self.state())).await;
    }
}

//! A second carrier for the replica's conversations, which reaches its server as a native one would.

use std::sync::{Arc, Mutex};

use relay_carrier::{Action, Host};
use relay_proto::carrier::{
    Cleanup, Fate, Message, Mode, Observation, ObserveRequest, Role, Route, TextForm, Turn,
    TurnEnd, Witness,
};
use relay_tests::{
    TestHost,
    replica::{self, Chat, Kind},
};

/// Changes each answer on its way to the coordinator.
pub type Distortion = fn(&mut Message);

/// The test host, kept in step with one conversation. It is cheaper than the browser.
pub struct Direct {
    pub host: Arc<TestHost>,
    chat: Mutex<Option<(Chat, Distortion)>>,
}

impl Direct {
    pub fn new() -> Arc<Self> {
        let host = TestHost::new("chatgpt");
        host.reply_manually();
        host.set(|switches| {
            switches.mode = Mode::Chat;
            (switches.route.gets_events, switches.route.stores_attempt_id) = (false, false);
        });
        Arc::new(Self { host, chat: Mutex::default() })
    }

    /// Turns to `chat`, in good health.
    pub fn serve(&self, chat: &Chat, distortion: Distortion) {
        self.host.create(&chat.target());
        self.host.set(|switches| (switches.obstacle, switches.refuse_sends) = (None, None));
        *self.chat.lock().expect("no holder panics") = Some((chat.clone(), distortion));
    }

    fn catch_up(&self) -> Chat {
        let (chat, distortion) =
            self.chat.lock().expect("no holder panics").clone().expect("no conversation");
        let now = chat.turns().into_iter().map(|it| turn(it, distortion)).collect();
        self.host.edit(&chat.target(), |turns| *turns = now);
        chat
    }
}

fn turn(turn: replica::Turn, distortion: Distortion) -> Turn {
    let messages = turn.items.into_iter().map(|item| {
        let role = if item.kind == Kind::User { Role::User } else { Role::Assistant };
        let (id, text, form) = (item.id, item.text, TextForm::Source.into());
        let mut message = Message { id, role: role.into(), text, form, ..Message::default() };
        if role == Role::Assistant && message.text != "An earlier answer." {
            distortion(&mut message);
        }
        message
    });
    let mut shown = Turn { id: turn.id, messages: messages.collect(), ..Turn::default() };
    if !turn.running {
        shown.set_end(TurnEnd::Completed);
        shown.set_witness(Witness::Host);
    }
    shown
}

#[async_trait::async_trait]
impl Host for Direct {
    fn routes(&self) -> Vec<Route> {
        self.host.routes()
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        self.catch_up();
        self.host.observe(request).await
    }

    async fn submit(&self, action: Action) -> Fate {
        let (chat, before) = (self.catch_up(), self.host.sends().len());
        let fate = self.host.submit(action).await;
        for sent in &self.host.sends()[before..] {
            chat.take(&uuid::Uuid::new_v4().to_string(), &sent.text);
        }
        fate
    }

    async fn release(&self, target: &str) -> Cleanup {
        self.host.release(target).await
    }
}

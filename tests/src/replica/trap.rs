//! Turns that look finished before they are.

use super::{Kind, Language, Layout, Look, Page, Step};

/// Longer than a reader would wait on silence alone.
const LULL: Step = Step::PauseMs(5_000);

const ANSWER: &str = "The answer is 42.";

/// A turn that has one right reply.
pub struct Trap {
    pub name: String,
    pub page: Page,
    pub steps: Vec<Step>,
    pub reply: String,
}

impl Trap {
    /// Every trap in both layouts. A flickering turn shows every sign of its end for `flicker_ms`.
    pub fn all(flicker_ms: u64) -> Vec<Self> {
        use Step::{Add, Finish, PauseMs, Rewrite, Show};
        let mut traps = Vec::new();
        for layout in [Layout::Shell, Layout::Classic] {
            let ordinary = || Page::of(layout);
            let pro = || Page { model: "Pro".into(), ..ordinary() };
            let mut add = |name: &str, page, bait: &[Step]| {
                let end = [Show(Look::Busy), Rewrite(ANSWER.into()), PauseMs(100), Finish];
                let name = format!("{name}, {layout:?}");
                let reply = match (layout, bait.first()) {
                    // This layout draws a preamble as it does any other part of the answer.
                    (Layout::Classic, Some(Add(_, preamble))) => format!("{preamble}\n\n{ANSWER}"),
                    _ => ANSWER.into(),
                };
                traps.push(Self { name, page, steps: [bait, &end].concat(), reply });
            };
            let preamble = Add(Kind::Commentary, "I will look into that.".into());
            add("a preamble", pro(), &[preamble, Show(Look::Silent), LULL]);
            add("a stub", ordinary(), &[Step::write("T"), Show(Look::Silent), LULL]);
            add("an early bar", ordinary(), &[Step::write("The"), Show(Look::EarlyBar), LULL]);
            let flicker =
                [Step::write("A first guess."), Show(Look::Finished), PauseMs(flicker_ms)];
            add("a Pro flicker", pro(), &flicker);
            let unnamed = Page { model: "Auto".into(), language: Language::Finnish, ..ordinary() };
            add("a flicker of an unknown model", unnamed, &flicker);
            if layout == Layout::Shell {
                add("a Work flicker", Page { work_mode: true, ..ordinary() }, &flicker);
            }
        }
        traps
    }
}

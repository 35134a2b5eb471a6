//! Cells and bars. Each kind of use has a pattern as well as a colour. Lengths across are percentages,
//! so that patterns and text keep their size on any screen.

use itertools::Itertools;
use maud::{Markup, html};

use super::words::number;
use crate::view::overview::Share;

/// The CSS classes of what is taken and what is not, in the order in which they are drawn.
pub const KINDS: [&str; 4] = Idle::Free.kinds();
const CELL: u32 = 27;
const CELLS_IN_A_ROW: u32 = 8;
/// More devices than this are drawn as a bar.
const MOST_CELLS: f64 = 64.0;

/// What it means that a part of a node is not taken.
#[derive(Clone, Copy)]
pub enum Idle {
    Free,
    Held,
    Unusable,
}

impl Idle {
    const fn class(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::Held => "held",
            Self::Unusable => "unusable",
        }
    }

    const fn kinds(self) -> [&'static str; 4] {
        ["owner", "guest", "other", self.class()]
    }
}

pub fn patterns() -> Markup {
    html! {
        svg.patterns aria-hidden="true" { defs {
            pattern #stripes width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" { rect width="3.5" height="6" {} }
            pattern #dots width="5" height="5" patternUnits="userSpaceOnUse" { circle cx="2.5" cy="2.5" r="1.3" {} }
            pattern #crosses width="7" height="7" patternUnits="userSpaceOnUse" { path d="M0 0l7 7M7 0l-7 7" {} }
        } }
    }
}

/// `names` are for the four kinds, and then for what is held and what is unusable.
pub fn legend(names: &[&str]) -> Markup {
    let kinds = KINDS
        .into_iter()
        .chain([Idle::Held, Idle::Unusable].map(Idle::class));
    html! {
        p.legend {
            @for (kind, name) in kinds.zip(names) {
                span { svg width="14" height="14" aria-hidden="true" { rect class=(kind) x="0.5" y="0.5" width="13" height="13" rx="2" {} } (name) }
            }
        }
    }
}

pub fn percent(part: f64) -> String {
    format!("{:.2}%", if part.is_finite() { part * 100.0 } else { 0.0 })
}

fn parts(share: Share) -> [f64; 4] {
    let taken = share.taken.unwrap_or_default();
    [taken.owner, taken.spot, taken.other, taken.free]
}

/// Such as `4 owner, 2 guest, 2 free`.
pub fn in_words(share: Share, idle: Idle) -> String {
    let present = idle
        .kinds()
        .into_iter()
        .zip(parts(share))
        .filter(|one| one.1 > 0.0);
    (present.map(|(kind, part)| format!("{} {kind}", number(part)))).join(", ")
}

pub fn bar(share: Share, idle: Idle) -> Markup {
    let parts = parts(share);
    let whole: f64 = parts.iter().sum();
    html! {
        svg.bar role="img" aria-label=(in_words(share, idle)) {
            @for (index, kind) in idle.kinds().iter().enumerate().filter(|(index, _)| parts[*index] > 0.0) {
                rect class=(kind) x=(percent(parts[..index].iter().sum::<f64>() / whole)) width=(percent(parts[index] / whole)) height="100%" {}
            }
        }
    }
}

/// One cell for each device.
pub fn cells(share: Share, idle: Idle) -> Markup {
    if share.allocatable > MOST_CELLS {
        return bar(share, idle);
    }
    let parts = parts(share);
    let kind_of = |cell: u32| {
        let is_reached = |index: &usize| parts[..=*index].iter().sum::<f64>() > cell.into();
        idle.kinds()[(0..3).find(is_reached).unwrap_or(3)]
    };
    let all: Vec<u32> = (0..u32::from(u8::MAX))
        .take_while(|cell| f64::from(*cell) < share.allocatable)
        .collect();
    let width = CELL * CELLS_IN_A_ROW;
    let height = CELL * (all.last().unwrap_or(&0) / CELLS_IN_A_ROW + 1);
    html! {
        svg.cells role="img" aria-label=(in_words(share, idle)) width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
            @for cell in all {
                rect class=(kind_of(cell)) x=(cell % CELLS_IN_A_ROW * CELL + 1) y=(cell / CELLS_IN_A_ROW * CELL + 1) width=(CELL - 5) height=(CELL - 5) rx="4" {}
            }
        }
    }
}

//! What every page has around it. The script swaps the elements that have `data-live`.

use http::StatusCode;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};

use super::shapes;
use crate::view::freshness::{NoLeader, age};

const SECTIONS: [(&str, &str); 4] = [
    ("Free now", "./"),
    ("Queue", "queue"),
    ("Pools", "pools"),
    ("Lending", "lending"),
];
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 9 9'%3E%3Cpath d='M0 0h4v4H0zM5 0h4v4H5zM0 5h4v4H0z' fill='%231c63b7'/%3E%3Cpath d='M5 5h4v4H5z' fill='%23c96a00'/%3E%3C/svg%3E";

pub struct Page {
    pub status: StatusCode,
    pub(super) title: String,
    /// The entry of the menu that it belongs to.
    pub(super) section: &'static str,
    pub(super) body: Markup,
    /// When its figures last changed.
    pub(super) changed: Option<Timestamp>,
}

impl Page {
    pub(super) fn new(section: &'static str, changed: Option<Timestamp>, body: Markup) -> Self {
        Self {
            status: StatusCode::OK,
            title: section.to_owned(),
            section,
            body,
            changed,
        }
    }

    fn message(section: &'static str, status: StatusCode, text: &str) -> Self {
        Self {
            status,
            ..Self::new(section, None, html! { p #message data-live { (text) } })
        }
    }

    pub fn missing(text: &str) -> Self {
        Self::message("Not found", StatusCode::NOT_FOUND, text)
    }

    pub fn unavailable(section: &'static str, cause: &str) -> Self {
        let text = format!("This cannot be shown now: {cause}");
        Self::message(section, StatusCode::SERVICE_UNAVAILABLE, &text)
    }

    pub fn needs_viewer(section: &'static str) -> Self {
        let text = "This page needs the viewer role, which an admin can give you with the chart value viewer.enabled. It appears here once you have the role.";
        Self::message(section, StatusCode::FORBIDDEN, text)
    }
}

pub struct Frame {
    pub lost_since: Option<Timestamp>,
    pub no_leader: Option<NoLeader>,
    pub is_viewer: bool,
    pub is_catching_up: bool,
    pub now: Timestamp,
}

impl Frame {
    pub fn around(&self, page: &Page) -> Markup {
        let (title, section, body, changed) = (&page.title, page.section, &page.body, page.changed);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · Condo" }
                    link rel="icon" href=(ICON);
                    link rel="stylesheet" href="board.css";
                    script src="board.js" defer {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    (shapes::patterns())
                    header { div {
                        strong { "Condo" }
                        nav aria-label="Pages" {
                            @for (name, address) in SECTIONS {
                                a href=(address) aria-current=[(name == section).then_some("page")] { (name) }
                            }
                        }
                    } }
                    main #main {
                                                div.banners {
                            div #staleness role="status" data-live {
                                @if let Some(reason) = self.staleness() {
                                    p.alert { strong { "These figures may be stale. " } (reason) }
                                }
                            }
                            p #unreachable .alert role="alert" hidden {
                                strong { "These figures may be stale. " } "The board does not answer. This page keeps trying."
                            }
                            p #paused .alert role="status" hidden {
                                strong { "These figures are stale. " } "The part in which you have selected text stays as it is until you let go of that."
                            }
                        }
                        h1 { (title) }
                        (body)
                    }
                    footer #age data-live {
                        @if let Some(time) = changed { "The figures last changed " (age(time, self.now)) ". " }
                        "This page updates itself."
                        @if !self.is_viewer { " Without the viewer role it cannot tell whether Condo's operator is running." }
                    }
                }
            }
        }
    }

    /// It is read aloud whenever it changes, so it has no running clock in it.
    fn staleness(&self) -> Option<String> {
        match (self.lost_since, self.no_leader) {
            (Some(since), _) => Some(format!(
                "The cluster's API server has not answered since {}.",
                since.strftime("%H:%M:%S UTC")
            )),
            _ if self.is_catching_up => Some("The board is reading the cluster.".to_owned()),
            (None, Some(_)) => {
                Some("Condo's operator is down, so nothing is being updated.".to_owned())
            }
            (None, None) => None,
        }
    }
}

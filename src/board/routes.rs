//! The board's addresses. All are at one level and all links are relative, so it works under any prefix.

use std::sync::Arc;

use axum::{
    Router,
    extract::{RawQuery, Request, State},
    http::{HeaderValue, StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use itertools::Itertools;
use jiff::Timestamp;

use super::{
    pages::{self, Frame, LendingPage, Page, PoolPage, Query},
    rights::{Audience, Reach},
    site::Site,
};
use crate::{
    api::PoolUsage,
    model::{Holder, Month, text},
    view::{
        ledger::MonthDigest,
        overview::PoolView,
        queue::{Lines, Queue},
        report::Dimension,
        sheet::Sheet,
    },
};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

type Shared = State<Arc<Site>>;

pub fn router(site: Arc<Site>) -> Router {
    let file = |kind: &'static str, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], text))
    };
    Router::new()
        .route("/", get(free))
        .route("/queue", get(queue))
        .route("/pools", get(pools))
        .route("/pool", get(pool))
        .route("/lending", get(lending))
        .route("/lending.csv", get(csv))
        .route("/board.css", file("text/css; charset=utf-8", super::STYLE))
        .route(
            "/board.js",
            file("text/javascript; charset=utf-8", include_str!("board.js")),
        )
        .route("/healthz", file("text/plain", "ok\n"))
        .fallback(async |State(site): Shared| show(&site, &Page::missing("There is no such page.")))
        .layer(middleware::from_fn_with_state(site.clone(), guard))
        .with_state(site)
}

/// Another site can point its own name at 127.0.0.1, and would then read the board with the user's rights.
async fn guard(State(site): Shared, request: Request, next: Next) -> Response {
    let host = (request.headers().get(header::HOST))
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local =
        host.is_some_and(|host| !host.as_str().contains('@') && LOOPBACK.contains(&host.host()));
    let mut response = if is_local || matches!(site.audience, Audience::Everybody) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "This board answers only as 127.0.0.1 or localhost. To share one, set the chart value board.enabled.\n").into_response()
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn show(site: &Site, page: &Page) -> Response {
    let frame = {
        let (mut state, now) = (site.state(), Timestamp::now());
        state.last_visit = now;
        Frame {
            lost_since: state.lost_since,
            no_leader: state.no_leader,
            is_viewer: state.rights.is_viewer,
            is_catching_up: state.is_current.contains(&false),
            now,
        }
    };
    (page.status, Html(frame.around(page).into_string())).into_response()
}

async fn free(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let (capacity, rights) = {
        let state = site.state();
        (state.capacity.clone(), state.rights)
    };
    let page = if rights.is_viewer {
        pages::free(
            &capacity.unwrap_or_default(),
            &Query::new(query),
            site.audience.namespace(),
            site.has_sample_data(),
            Timestamp::now(),
        )
    } else {
        Page::needs_viewer("Free now")
    };
    show(&site, &page)
}

/// As `kubectl condo queue -A` has them, or only one line.
fn queues(site: &Site, only: Option<&str>) -> Vec<Queue> {
    let (reports, capacity, rights) = {
        let state = site.state();
        (
            state.queues.values().cloned().collect_vec(),
            state.capacity.clone(),
            state.rights,
        )
    };
    let mut lines = Lines::default();
    for report in (reports.iter()).filter(|report| only.is_none_or(|pool| pool == report.pool)) {
        lines.add(report);
    }
    let lacks_lines = only.is_none() && rights.queues != Reach::Everywhere;
    lines.add_lengths(&capacity.unwrap_or_default().queues, lacks_lines);
    lines.finish()
}

async fn queue(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let rights = site.state().rights;
    let page = if rights.is_viewer || rights.queues != Reach::Nowhere {
        pages::queue(
            &queues(&site, None),
            rights.is_viewer,
            &Query::new(query),
            Timestamp::now(),
        )
    } else {
        Page::needs_viewer("Queue")
    };
    show(&site, &page)
}

fn unclaimed(site: &Site) -> Option<PoolView> {
    let report = site.state().capacity.clone()?;
    Some(PoolView::unclaimed(PoolUsage {
        changed: report.changed.clone(),
        ..report.unclaimed.clone()?
    }))
}

async fn pools(State(site): Shared) -> Response {
    let entries: Vec<_> = site.state().pools.values().cloned().collect();
    let unclaimed = unclaimed(&site);
    let views = entries
        .iter()
        .map(|entry| &entry.view)
        .chain(&unclaimed)
        .collect_vec();
    let reach = site.state().rights.pools;
    let page = match reach {
        Reach::Nowhere => Page::needs_viewer("Pools"),
        _ => pages::pools(&views, reach == Reach::Everywhere, Timestamp::now()),
    };
    show(&site, &page)
}

async fn pool(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let query = Query::new(query);
    let id = query.get("id");
    let entry = (site.state().pools.values())
        .find(|entry| entry.view.id.as_str() == id)
        .cloned();
    let unclaimed = unclaimed(&site).filter(|_| id == Holder::Unclaimed.as_str());
    let Some(view) = entry
        .as_ref()
        .map(|entry| &entry.view)
        .or(unclaimed.as_ref())
    else {
        return show(
            &site,
            &Page::missing(&format!("There is no pool “{id}”, or you may not see it.")),
        );
    };
    let capacity = site.state().capacity.clone().unwrap_or_default();
    let queues = queues(&site, Some(id));
    let page = PoolPage {
        pool: view,
        schedule: entry.as_ref().map(|entry| &entry.schedule),
        queue: queues.first(),
        borrowing: (entry.as_ref()).and_then(|entry| capacity.borrowing.get(&entry.group)),
        names_pods: site.audience.namespace().is_some(),
    };
    show(&site, &page.page(&query, Timestamp::now()))
}

/// The month that a query asks for, or else the page that says why it cannot be had.
async fn month(site: &Site, query: &Query) -> Result<(Month, Arc<MonthDigest>), Page> {
    let this = Month::of(Timestamp::now());
    let is_viewer = site.state().rights.is_viewer;
    let month = match query.get("month") {
        _ if !is_viewer => return Err(Page::needs_viewer("Lending")),
        "" => this,
        text => text
            .parse()
            .map_err(|problem: String| Page::missing(&problem))?,
    };
    if month > this || month <= this.plus(-Month::KEPT) {
        return Ok((month, Arc::default()));
    }
    let digest = site.month(month).await.map_err(|error| match error.status() {
        _ if error.lacks_right() => Page::needs_viewer("Lending"),
        Some(_) => Page::unavailable("Lending", &error.to_string()),
        None => Page::unavailable("Lending", "the board has not read this month yet, and the cluster's API server does not answer. This page keeps trying."),
    })?;
    Ok((month, digest))
}

async fn lending(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let query = Query::new(query);
    let page = month(&site, &query).await.map(|(month, digest)| {
        let state = site.state();
        let capacity = state.capacity.clone().unwrap_or_default();
        let holding = state.pools.values().filter(|pool| pool.view.node_count > 0);
        let counted_until = digest
            .progress
            .until(holding.map(|pool| pool.view.id.clone()), &capacity);
        let own_group = site.audience.namespace().map(|own| {
            let home =
                (state.pools.values()).find(|pool| pool.namespaces.iter().any(|name| name == own));
            home.map_or(own, |pool| &pool.group).to_owned()
        });
        drop(state);
        let page = LendingPage {
            month,
            digest: &digest,
            counted_until,
            capacity: &capacity,
            own_group: own_group.as_deref(),
        };
        page.page(&query, Timestamp::now())
    });
    show(&site, &page.unwrap_or_else(|page| page))
}

async fn csv(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let (month, digest) = match month(&site, &Query::new(query)).await {
        Ok(found) => found,
        Err(page) => return show(&site, &page),
    };
    let sheet = Sheet {
        period: month.into(),
        by: Dimension::Group,
        rows: digest.summary.rows(&[]),
    };
    let mark = text::behind("-", digest.has_sample_data.then_some("sample-data"));
    let disposition = format!("attachment; filename=\"condo-{month}{mark}.csv\"");
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, disposition),
    ];
    match sheet.csv() {
        Ok(text) => (headers, text).into_response(),
        Err(error) => show(&site, &Page::unavailable("Lending", &error.to_string())),
    }
}

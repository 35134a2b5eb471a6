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
    pages::{self, Frame, Page, Query},
    site::{Audience, Site},
};
use crate::{
    api::PoolUsage,
    model::{Holder, Month, text},
    view::{ledger::MonthDigest, overview::PoolView, report::Dimension, sheet::Sheet},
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
            is_catching_up: state.is_current.contains(&false),
            now,
        }
    };
    (page.status, Html(frame.around(page).into_string())).into_response()
}

async fn free(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let capacity = site.state().capacity.clone();
    let namespace = match &site.audience {
        Audience::User { namespace } => Some(&**namespace),
        Audience::Everybody => None,
    };
    let page = match capacity {
        _ if !site.is_viewer => Page::needs_viewer("Free now"),
        capacity => pages::free(
            &capacity.unwrap_or_default(),
            &Query::new(query),
            namespace,
            site.has_sample_data(),
            Timestamp::now(),
        ),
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
    show(&site, &pages::pools(&views))
}

async fn pool(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let (query, now) = (Query::new(query), Timestamp::now());
    let id = query.get("id");
    let names_pods = matches!(site.audience, Audience::User { .. });
    let entry = (site.state().pools.values())
        .find(|entry| entry.view.id.as_str() == id)
        .cloned();
    let unclaimed = unclaimed(&site).filter(|_| id == Holder::Unclaimed.as_str());
    let page = match (entry, unclaimed) {
        (Some(entry), _) => pages::pool(&entry.view, Some(&entry.schedule), names_pods, now),
        (None, Some(view)) => pages::pool(&view, None, names_pods, now),
        (None, None) => Page::missing(&format!("There is no pool “{id}”, or you may not see it.")),
    };
    show(&site, &page)
}

/// The month that a query asks for, or else the page that says why it cannot be had.
async fn month(site: &Site, query: &Query) -> Result<(Month, Arc<MonthDigest>), Page> {
    let this = Month::of(Timestamp::now());
    let month = match query.get("month") {
        _ if !site.is_viewer => return Err(Page::needs_viewer("Lending")),
        "" => this,
        text => text
            .parse()
            .map_err(|problem: String| Page::missing(&problem))?,
    };
    if month > this || month <= this.plus(-Month::KEPT) {
        return Ok((month, Arc::default()));
    }
    let digest = site
        .month(month)
        .await
        .map_err(|error| Page::unavailable("Lending", &error.to_string()))?;
    Ok((month, digest))
}

async fn lending(State(site): Shared, RawQuery(query): RawQuery) -> Response {
    let query = Query::new(query);
    let page = month(&site, &query).await.map(|(month, digest)| {
        let state = site.state();
        let capacity = state.capacity.clone().unwrap_or_default();
        let holding = state.pools.values().filter(|pool| pool.view.node_count > 0);
        let until = digest
            .progress
            .until(holding.map(|pool| pool.view.id.clone()), &capacity);
        drop(state);
        pages::lending(month, &digest, until, &capacity, &query, Timestamp::now())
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

//! `kubectl condo free`

use std::collections::BTreeSet;

use anyhow::bail;
use http::StatusCode;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    connection::Connection,
    layout::Layout,
    output::{Output, printable},
    session::Session,
};
use crate::{
    api::{Offer, keys::SAMPLE_LABEL},
    index::Kind,
    model::{
        gpu,
        resource::USAGE_REPORTS,
        text::{amount, count, list, unit},
    },
    policy::World,
    view::{
        free::{
            Free, GroupShare, OfferFilter, cores_of, gpus_of, group_share, offers, preemptions,
            stay,
        },
        freshness::age,
    },
};

const OFFERS_SHOWN: usize = 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  kubectl condo free
  kubectl condo free --gpus 4 --model a100
  kubectl condo free -n chemistry -o json")]
pub struct Arguments {
    /// Only where one node has this many GPUs free
    #[arg(long, value_name = "N")]
    gpus: Option<u32>,
    /// Only GPUs whose model has this in its name
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(arguments: Arguments, connection: &Connection) -> anyhow::Result<()> {
    let mut session = connection.open()?;
    let report = match session.capacity().await {
        Ok(Some(report)) => report,
        Ok(None) => {
            bail!("the operator has published no capacity; to learn why, run: kubectl condo doctor")
        }
        Err(error) if error.is(StatusCode::FORBIDDEN) && !error.forbids_impersonation() => {
            bail!(
                "you may not read what is free; an admin can allow that with the chart value viewer.enabled"
            )
        }
        Err(error) => return Err(error.into()),
    };
    let filter = OfferFilter {
        gpus: arguments.gpus.unwrap_or_default(),
        model: arguments.model.unwrap_or_default(),
    };
    let mut offers = offers(&report, &filter);
    drop_refusing(&mut session, &mut offers).await?;
    let group = session.group_of(&session.namespace).await?;
    let free = Free {
        offers,
        share: group_share(&report, &group),
        changed: report.changed.as_ref(),
    };
    if free.offers.is_empty() {
        let models: BTreeSet<_> = report
            .offers
            .iter()
            .map(|offer| printable(&offer.model))
            .filter(|model| !model.is_empty())
            .collect();
        let known = if models.is_empty() {
            String::new()
        } else {
            format!(" This cluster's models: {}.", list(models))
        };
        eprintln!("Nothing like that is free now.{known}");
    }
    session.mention_staleness().await;
    let samples = USAGE_REPORTS.all().labelled(SAMPLE_LABEL);
    if (session.client.list::<IgnoredAny>(samples).await).is_ok_and(|found| !found.is_empty()) {
        eprintln!("Note: shares and preemptions rest on sample data, which was made up.");
    }
    (arguments.output).show(&json!(free), || {
        render(&free, Layout::of_terminal(), Timestamp::now())
    })
}

/// Leaves out the pools that do not lend to the user's namespace.
async fn drop_refusing(session: &mut Session, offers: &mut Vec<&Offer>) -> anyhow::Result<()> {
    if offers.iter().any(|offer| offer.restricted) {
        let mut world = World::default();
        session.load_into(&mut world, Kind::POOL).await?;
        session
            .load_surroundings(&mut world, [], &[Kind::NAMESPACE])
            .await?;
        let rules = &world.rules;
        offers.retain(|offer| {
            !offer.restricted
                || (rules.pool(&offer.pool))
                    .is_none_or(|pool| !rules.refuses_borrower(pool, &session.namespace))
        });
    }
    Ok(())
}

fn render(free: &Free<'_>, layout: Layout, now: Timestamp) -> String {
    let shown = &free.offers[..free.offers.len().min(OFFERS_SHOWN)];
    let row = |offer: &&Offer| {
        let (gpus, cores) = (gpus_of(offer), cores_of(offer));
        let part = gpus
            .filter(|(name, _)| !gpu::is_whole(name))
            .and_then(|(name, _)| name.rsplit('/').next());
        let model = part.unwrap_or(if offer.model.is_empty() {
            "-"
        } else {
            &offer.model
        });
        vec![
            printable(&offer.pool),
            printable(model),
            gpus.map_or("-".to_owned(), |(_, gpus)| {
                format!("{}/{}", gpus.free, gpus.allocatable)
            }),
            gpus.map_or("-".to_owned(), |(_, gpus)| {
                gpus.most_on_one_node.to_string()
            }),
            cores.free.floor().to_string(),
            stay(offer, now),
            preemptions(offer).map_or("-".to_owned(), |count| count.to_string()),
        ]
    };
    let mut parts = Vec::new();
    if !shown.is_empty() {
        let header = ["POOL", "MODEL", "GPUS", "MAX", "CPUS", "STAY", "LOST"]
            .map(str::to_owned)
            .to_vec();
        parts.push(layout.table(
            "",
            [header].into_iter().chain(shown.iter().map(row)).collect(),
        ));
        let hidden = free.offers.len() - shown.len();
        parts.extend((hidden > 0).then(|| {
            format!(
                "({} with less; -o json has them all)\n",
                count(hidden, "more offer")
            )
        }));
        let changed = free
            .changed
            .map(|time| format!(" Last change {}.", age(time.0, now)));
        let key = "GPUS and CPUS are free now, MAX is the most GPUs on one node, and LOST counts the guests preempted in the last 7 days.";
        parts.push(layout.paragraph("", &(key.to_owned() + &changed.unwrap_or_default())));
    }
    let choosy = shown
        .iter()
        .filter(|offer| !offer.required_tolerations.is_empty());
    parts.push(layout.section(
        "",
        "A guest has to tolerate",
        choosy.map(|offer| {
            format!(
                "on {}: {}",
                offer.pool,
                offer.required_tolerations.join(", ")
            )
        }),
    ));
    parts.extend(free.share.as_ref().map(|share| {
        layout.section(
            "",
            &format!("The share of group {}", printable(&share.group)),
            share_lines(share),
        )
    }));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn share_lines(GroupShare { amounts, .. }: &GroupShare) -> impl Iterator<Item = String> {
    let mut shares = Vec::from_iter(&amounts.share);
    shares.sort_by_key(|(name, _)| !gpu::is_any(name));
    shares.into_iter().map(|(name, share)| {
        let [share, lent, used] = [Some(share), amounts.lent.get(name), amounts.used.get(name)]
            .map(|figure| amount(name, figure.copied().unwrap_or_default()) + unit(name));
        format!("{name}: {share}, with {lent} earned by lending; {used} in use")
    })
}

//! `kubectl condo free`

use std::collections::BTreeSet;

use anyhow::bail;
use itertools::Itertools;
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
    api::{Offer, Supply, keys::SAMPLE_LABEL},
    index::Kind,
    model::{
        gpu,
        resource::USAGE_REPORTS,
        text::{amount, behind, count, list, unit},
    },
    policy::World,
    view::{
        free::{
            Free, GroupShare, OfferFilter, cores_of, group_share, offers, part_name, preemptions,
            stay,
        },
        freshness::age,
        overview::describe,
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
    /// Only GPUs whose model has these words in its name, such as "a100 80gb"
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
        Err(error) if error.lacks_right() => {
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
        let models = report.offers.iter().map(|offer| printable(&offer.model));
        let models: BTreeSet<_> = models.filter(|model| !model.is_empty()).collect();
        let known = (!models.is_empty()).then(|| list(models) + ".");
        eprintln!(
            "Nothing like that is free now.{}",
            behind(" This cluster's models: ", known)
        );
    }
    session.mention_staleness().await;
    let samples = USAGE_REPORTS.all().labelled(SAMPLE_LABEL);
    if (session.client.list::<IgnoredAny>(samples).await).is_ok_and(|found| !found.is_empty()) {
        eprintln!("Note: shares and preemptions rest on sample data, which was made up.");
    }
    (arguments.output).show(&json!(free), || {
        render(&free, &filter, Layout::of_terminal(), Timestamp::now())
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

fn render(free: &Free<'_>, filter: &OfferFilter, layout: Layout, now: Timestamp) -> String {
    let shown = &free.offers[..free.offers.len().min(OFFERS_SHOWN)];
    let row = |offer: &Offer, gpus: Option<(&str, Supply)>| {
        let (part, cores) = (
            gpus.and_then(|(name, _)| part_name(offer, name)),
            cores_of(offer),
        );
        let model = (!offer.model.is_empty()).then(|| offer.model.clone() + &behind(" as ", part));
        let or_dash = |cell: Option<String>| cell.unwrap_or("-".to_owned());
        vec![
            printable(&offer.pool),
            or_dash(model.as_deref().map(printable)),
            or_dash(gpus.map(|(_, gpus)| format!("{}/{}", gpus.free, gpus.allocatable))),
            or_dash(gpus.map(|(_, gpus)| gpus.most_on_one_node.to_string())),
            cores.free.floor().to_string(),
            stay(offer, now),
            or_dash(preemptions(offer).map(|count| count.to_string())),
        ]
    };
    let rows = shown
        .iter()
        .flat_map(|offer| match &*filter.gpus_of(offer) {
            [] => vec![row(offer, None)],
            all => all.iter().map(|gpus| row(offer, Some(*gpus))).collect(),
        });
    let mut parts = Vec::new();
    if !shown.is_empty() {
        let header = ["POOL", "MODEL", "GPUS", "MAX", "CPUS", "STAY", "LOST"]
            .map(str::to_owned)
            .to_vec();
        parts.push(layout.table("", [header].into_iter().chain(rows).collect()));
        let hidden = free.offers.len() - shown.len();
        let more = count(hidden, "more offer");
        parts.extend((hidden > 0).then(|| format!("({more} with less; -o json has them all)\n")));
        let changed = free
            .changed
            .map(|time| format!(" Last change {}.", age(time.0, now)));
        let key = "GPUS and CPUS are free now, MAX is the most GPUs on one node, and LOST counts the guests preempted in the last 7 days.";
        parts.push(layout.paragraph("", &(key.to_owned() + &changed.unwrap_or_default())));
    }
    let choosy = (shown.iter()).filter(|offer| !offer.required_tolerations.is_empty());
    let taints =
        choosy.map(|one| format!("on {}: {}", one.pool, one.required_tolerations.join(", ")));
    parts.push(layout.section("", "A guest has to tolerate", taints));
    let windows = shown.iter().flat_map(|offer| {
        (offer.maintenance.iter()).map(|window| {
            format!(
                "{}: {}",
                offer.pool,
                describe(window, |time| time.to_string())
            )
        })
    });
    parts.push(layout.section("", "Maintenance", windows.unique()));
    if let Some(share) = &free.share {
        let heading = format!("The share of group {}", printable(&share.group));
        parts.push(layout.section("", &heading, share_lines(share)));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn share_lines(GroupShare { amounts, .. }: &GroupShare) -> impl Iterator<Item = String> {
    let mut shares = Vec::from_iter(&amounts.share);
    shares.sort_by_key(|(name, _)| !gpu::is_any(name));
    shares.into_iter().map(|(name, share)| {
        let [share, lent, used] = [Some(share), amounts.lent.get(name), amounts.used.get(name)]
            .map(|figure| amount(name, figure.copied().unwrap_or_default()) + unit(name));
        format!("{name}: {share}, with {lent} earned by offering; {used} in use")
    })
}

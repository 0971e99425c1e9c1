//! `mcprove snapshot`: what a server offers, and what has changed since a snapshot.

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::report::{Command, Report};
use mcprove_core::surface::Surface;
use mcprove_core::violation::Violation;
use mcprove_core::wire::List;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use serde_json::Value;

use crate::driver::{Revisions, RunPlan, in_newest_revision, run_driver};
use crate::engine::{Engine, RuleSet, Task};

/// The server's name, and its surface in the newest revision that it speaks.
pub fn take_snapshot<'a>(target: &'a Target, settings: &'a Settings) -> Task<'a, (String, Surface)> {
    Box::pin(in_newest_revision(target, settings, async |engine| {
        Ok((engine.context.profile.name.clone(), surface_of(engine).await?))
    }))
}

async fn surface_of(engine: &Engine) -> Result<Surface, Error> {
    let session = engine.session().await?;
    let mut listed: [Vec<Value>; 4] = Default::default();
    for (list, items) in List::ALL.into_iter().zip(&mut listed) {
        let listing = session.list_if_declared(list).await;
        // Many servers with resources have no templates, and do not know the method.
        let is_excused = list == List::Templates && listing.is_not_offered();
        if !is_excused && let Some(shortfall) = listing.shortfall() {
            return Err(engine.supervisor().cannot_run(&shortfall, Some(session.link())));
        }
        items.extend(listing.items().cloned());
    }
    Ok(Surface::new(engine.revision, session.introduction(), listed))
}

/// Compares the target with a snapshot, in the snapshot's revision unless the settings name another.
pub fn check_snapshot<'a>(
    saved: &'a Surface,
    target: &'a Target,
    settings: &'a Settings,
) -> Task<'a, Report> {
    Box::pin(async {
        let compare = async |settings: &Settings, is_revision_gone: bool| {
            let plan = RunPlan { rules: RuleSet::None, ..RunPlan::new(Command::Snapshot, Revisions::Newest) };
            let drive = async |engine: &Engine| {
                for (rule, result) in saved.compare(&surface_of(engine).await?) {
                    engine.ledger.observe(engine.key(rule), result);
                }
                if is_revision_gone {
                    let revision = format!("revision {}", saved.revision());
                    let violation =
                        Violation::new(&revision, "the server no longer speaks it").about(&revision);
                    engine.ledger.observe(engine.key(RuleId::SnapshotRemoved), Err(violation.into()));
                }
                Ok(())
            };
            Box::pin(run_driver(plan, target, settings, drive)).await
        };
        let mut own = settings.clone();
        if own.wants(saved.revision()) {
            own.revisions = vec![saved.revision()];
        }
        match compare(&own, false).await {
            Err(Error::NoRevisionSpoken { .. }) if own.revisions != settings.revisions => {
                compare(settings, true).await
            }
            report => report,
        }
    })
}

//! `orphans`: what clusters that EKS no longer knows have left across the Region.

use super::session::Session;
use super::{Error, Report, Status, render};
use crate::aws::Scope;
use crate::plan::{Detail, Resource, ownership};
use itertools::Itertools;
use serde_json::json;

impl Session<'_> {
    pub async fn orphans(&self) -> Result<Report, Error> {
        let (mut resources, living) = futures::try_join!(self.aws.network(Scope::Region), self.aws.cluster_names())?;
        resources.sort_by(|a, b| (a.kind(), &a.name).cmp(&(b.kind(), &b.name)));
        let is_living = |cluster: &str| living.iter().any(|name| name == cluster);
        let orphaned =
            resources.iter().filter(|it| !it.leaving && !ownership::claims(it).any(|(cluster, _)| is_living(cluster)));
        let by_cluster = orphaned.flat_map(|it| {
            ownership::claims(it).map(|(cluster, _)| cluster).unique().map(move |cluster| (cluster, it))
        });

        let (mut text, mut clusters) = (String::new(), Vec::new());
        for (name, found) in by_cluster.into_group_map().into_iter().sorted_by_key(|(name, _)| *name) {
            let possibly_alive =
                found.iter().any(|it| matches!(&it.detail, Detail::Instance(instance) if instance.running));
            let kept = |it: &Resource| ownership::veto(it, name).map(|veto| veto.to_string());
            let rows = found.iter().map(|it| {
                let place = it.vpc.as_deref().unwrap_or_default();
                (
                    None,
                    vec![
                        it.kind().to_string(),
                        it.name.to_string(),
                        kept(it).map_or_else(|| place.into(), |why| format!("{place} stays: {why}")),
                    ],
                )
            });
            let vpcs =
                found.iter().filter_map(|it| it.vpc.as_deref()).unique().filter(|_| ownership::is_cluster_name(name));
            let next = render::lines(vpcs.map(|vpc| format!("Next: eks-teardown plan --cluster {name} --vpc {vpc}")));
            let state = if possibly_alive { "possibly alive, as instances of it are running" } else { "gone" };
            text += &(render::paragraphs(&[
                &render::heading(&format!("Cluster {name}: {state}")),
                &render::table(rows),
                &next,
            ]) + "\n");
            let listed = found
                .iter()
                .map(|it| json!({ "kind": it.kind(), "id": it.id, "name": it.name, "vpc": it.vpc, "stays": kept(it) }));
            clusters.push(json!({ "name": name, "possibly_alive": possibly_alive, "resources": listed.collect_vec() }));
        }
        if clusters.is_empty() {
            text = format!("No cluster that is gone has left anything in {}.", self.place());
        }
        Ok(Report {
            status: Status::Done,
            text,
            json: json!({ "account": self.account, "region": self.aws.region(), "clusters": clusters }),
        })
    }
}

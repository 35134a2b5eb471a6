//! Counts the pods of a gang that have succeeded. The cache has no finished pods.

use itertools::Itertools;

use crate::{
    api::keys::GANG_SIZE_LABEL,
    cluster::{Result, resource::PODS},
    controller::{Context, work_queue::Lane},
    model::Pod,
    policy::queue::{GangKey, gang_key},
};

pub async fn count(cx: &Context, gangs: &[(GangKey, usize)]) -> Result<()> {
    for (namespace, wanted) in gangs
        .iter()
        .into_group_map_by(|((namespace, _), _)| namespace)
    {
        let mut keys = Vec::new();
        let see = |pod: Pod| {
            // One that the cache still has counts as running.
            let is_cached =
                (cx.cache.read().pods.get(&pod.key)).is_some_and(|cached| cached.uid == pod.uid);
            keys.extend(gang_key(&pod).filter(|_| !is_cached));
        };
        let succeeded = PODS
            .within(namespace)
            .labelled(GANG_SIZE_LABEL)
            .filtered("status.phase=Succeeded");
        cx.client.for_each(succeeded, see).await?;
        let counts = keys.iter().counts();
        let counted = wanted.into_iter().map(|gang| {
            (
                gang.clone(),
                counts.get(&gang.0).copied().unwrap_or_default(),
            )
        });
        cx.queue.memory.lock().succeeded.extend(counted);
        cx.rounds.push((), Lane::Normal);
    }
    Ok(())
}

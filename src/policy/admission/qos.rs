//! A pool's `placement.qos`.

use super::{Fault, Warning, review::Review};
use crate::{api::Qos, model::Pool};

impl Review<'_> {
    pub(super) fn check_qos(&mut self, pool: &Pool) {
        match pool.qos {
            Qos::Ignore => {}
            Qos::Warn => (self.warnings).extend(
                self.spec
                    .can_exceed_memory_request()
                    .map(Warning::Burstable),
            ),
            Qos::Require => {
                // Under `Warn` the fault becomes a warning here, and the chart's policy need not repeat it.
                let fault =
                    (self.spec.lacks_guarantee()).map(|(part, resource)| Fault::NotGuaranteed {
                        pool: pool.id.clone(),
                        part,
                        resource,
                    });
                let is_told = fault.is_some() && self.world.rules.settings.only_warns();
                self.guaranteed_for = (!is_told).then(|| pool.id.clone());
                self.faults.extend(fault);
            }
        }
    }
}

//! The table of kinds.

mod argo_rollout;
mod cloud_native_pg;
mod cron_job;
mod daemon_set;
mod deployment;
mod job;
mod pod;
mod prometheus;
mod replica_set;
mod replication_controller;
mod stateful_set;
mod strimzi;

use super::entry::Entry;

macro_rules! kinds {
    ($($variant:ident => $entry:path,)*) => {
        /// A kind of workload, known by its API group and its name.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            #[inline]
            pub(super) const fn entry(self) -> &'static Entry {
                match self {
                    $(Self::$variant => &$entry,)*
                }
            }
        }
    };
}

// An owner comes before what it makes.
kinds! {
    Rollout => argo_rollout::ENTRY,
    Prometheus => prometheus::PROMETHEUS,
    Alertmanager => prometheus::ALERTMANAGER,
    ThanosRuler => prometheus::THANOS_RULER,
    PostgresCluster => cloud_native_pg::ENTRY,
    Kafka => strimzi::KAFKA,
    KafkaNodePool => strimzi::NODE_POOL,
    StrimziPodSet => strimzi::POD_SET,
    Deployment => deployment::ENTRY,
    StatefulSet => stateful_set::ENTRY,
    DaemonSet => daemon_set::ENTRY,
    ReplicaSet => replica_set::ENTRY,
    ReplicationController => replication_controller::ENTRY,
    CronJob => cron_job::ENTRY,
    Job => job::ENTRY,
    Pod => pod::ENTRY,
}

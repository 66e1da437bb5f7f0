//! The defaults of built-in kinds that `managedFields` cannot reveal: those inside a value that is owned whole, and
//! those that come back when their owner lets go of them, as after a client-side apply is adopted.

use serde_json::Value;

const TEXTS: &[(&str, &[&str])] = &[
    ("apiGroup", &["rbac.authorization.k8s.io"]),
    ("apiVersion", &["v1"]),
    ("completionMode", &["NonIndexed"]),
    ("concurrencyPolicy", &["Allow"]),
    ("divisor", &["0"]),
    ("dnsPolicy", &["ClusterFirst"]),
    ("internalTrafficPolicy", &["Cluster"]),
    ("ipFamilyPolicy", &["SingleStack"]),
    ("kind", &["PersistentVolumeClaim"]),
    ("matchPolicy", &["Equivalent"]),
    ("podManagementPolicy", &["OrderedReady"]),
    ("preemptionPolicy", &["PreemptLowerPriority"]),
    ("protocol", &["TCP"]),
    ("reclaimPolicy", &["Delete"]),
    ("restartPolicy", &["Always"]),
    ("schedulerName", &["default-scheduler"]),
    ("scheme", &["HTTP"]),
    ("scope", &["*"]),
    ("sessionAffinity", &["None"]),
    ("terminationMessagePath", &["/dev/termination-log"]),
    ("terminationMessagePolicy", &["File"]),
    ("type", &["ClusterIP", "Opaque", "RollingUpdate"]),
    ("volumeBindingMode", &["Immediate"]),
    ("volumeMode", &["Filesystem"]),
];

const NUMBERS: &[(&str, i64)] = &[
    ("backoffLimit", 6),
    ("completions", 1),
    ("defaultMode", 0o644),
    ("failureThreshold", 3),
    ("parallelism", 1),
    ("periodSeconds", 10),
    ("progressDeadlineSeconds", 600),
    ("revisionHistoryLimit", 10),
    ("successThreshold", 1),
    ("terminationGracePeriodSeconds", 30),
    ("timeoutSeconds", 1),
];

/// The server allocates these, and keeps them through an update that leaves them out.
const ALLOCATED: &[&str] = &["clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "nodePort"];

/// The maps whose keys are the user's own, and so have no defaults.
pub const FREE_MAPS: &[&str] =
    &["annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "parameters", "selector"];

/// Whether the server would give the field this value if it were left out.
pub fn is_default(key: &str, value: &Value) -> bool {
    value.is_null()
        || TEXTS.iter().any(|(name, defaults)| *name == key && defaults.iter().any(|default| value == default))
        || NUMBERS.iter().any(|(name, default)| *name == key && value == default)
        || (ALLOCATED.contains(&key) && value != "None")
        || (key == "status" && value.is_object())
}

//! The first screen of help: the commands by task.

/// Each task, with its commands.
pub const TASKS: [(&str, &[&str]); 7] = [
    ("Write a stack file", &["init", "add", "remove", "import", "catalog", "config"]),
    ("Pin and update", &["lock", "outdated", "images", "vendor"]),
    ("See what would happen", &["check", "plan", "diff", "render"]),
    ("Explain the order", &["graph", "why"]),
    ("Change a cluster", &["install", "rollback", "test", "uninstall"]),
    ("Look at a cluster", &["status", "history", "list"]),
    ("Set up your tools", &["sandbox", "tools", "schema", "completions"]),
];

/// As clap takes it.
pub fn template() -> String {
    let tasks = TASKS.map(|(task, commands)| format!("  {task:23}{}\n", commands.join(", "))).concat();
    format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\nCommands:\n{tasks}\n\
        To begin: `{{bin}} init`, then `add` or `import`, `lock`, `diff` and `install`.\n\n\
        `{{bin}} COMMAND --help` has a command's options and examples. All of them take\n\
        --kubeconfig, --context, --timeout, --offline, --vendor, -o json, -v and -q.\n\
        `{{bin}} --version` prints the version.\n"
    )
}

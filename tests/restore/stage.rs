//! A scene that is played again and again, with a fault at another I/O step each time.

use std::iter::StepBy;
use std::ops::RangeFrom;
use std::process::Command;

use super::text;
use crate::support::{Copy, Ran, Sandbox};

/// The worktree, and the index if there is one.
pub type State = (Copy, String);

pub struct Stage {
    pub sandbox: Sandbox,
    /// The command under test.
    pub args: Vec<String>,
    /// The steps to try, where all of them would take too long.
    pub steps: StepBy<RangeFrom<usize>>,
}

impl Stage {
    pub fn new(sandbox: Sandbox, args: &[&str]) -> Self {
        let stage = Self {
            sandbox,
            args: args.iter().map(|word| word.to_string()).collect(),
            steps: (0..).step_by(1),
        };
        stage.save();
        stage
    }

    /// Makes the project and the store as they are now the start of each run.
    pub fn save(&self) {
        self.in_dir("chmod -R u+w saved || :; rm -rf saved; mkdir saved; cp -a home project saved");
    }

    pub fn reset(&self) {
        self.in_dir("chmod -R u+w project; find home project -mindepth 1 -delete; cp -a saved/* .");
    }

    fn in_dir(&self, script: &str) {
        Ran::of(self.sandbox.command("sh").args(["-ec", script]).current_dir(&self.sandbox.dir)).ok();
    }

    pub fn command(&self, kind: &str, step: usize) -> Command {
        let mut command = self.sandbox.turnback(&["--json"]);
        // With whole seconds no fresh stamp is trusted, so each run reads the same files.
        command
            .args(&self.args)
            .env("TURNBACK_FAULT_COARSE", "1")
            .env("TURNBACK_FAULT", format!("{kind}:{step}"));
        command
    }

    pub fn play(&self, kind: &str, step: usize) -> Ran {
        self.reset();
        Ran::of(&mut self.command(kind, step))
    }

    pub fn step_count(&self) -> usize {
        self.play("count", 0).stderr.matches("counted step").count()
    }

    /// Plays the scene with a fault at each step in turn, until the command has no more steps.
    pub fn sweep(&self, kind: &str, mut check: impl FnMut(Ran)) {
        for step in self.steps.clone() {
            let ran = self.play(kind, step);
            if !ran.stderr.contains("injected fault") {
                assert!(ran.code == Some(0) && step > 5, "step {step}: {ran:#?}");
                return;
            }
            println!("{kind}:{step} {ran:?}");
            check(ran);
        }
    }

    /// Kills the command at the first step by which `has_happened`, and returns that step.
    pub fn kill_once(&self, has_happened: impl Fn() -> bool) -> usize {
        let steps = Vec::from_iter(0..self.step_count());
        let is_late = |step: &usize| self.play("kill", *step).code.is_none() && has_happened();
        // Threads share the steps out a little differently each time.
        let first = steps.partition_point(|step| self.play("kill", *step).code.is_none() && !has_happened());
        steps[first..].iter().copied().find(is_late).expect("it happens before the last step")
    }

    pub fn state(&self) -> State {
        let has_git = self.sandbox.root.join(".git").exists();
        let script = "git ls-files --stage; find .git -name 'turnback-*' -o -name '*.lock'";
        (self.sandbox.copy(), if has_git { self.sandbox.sh(script) } else { String::new() })
    }

    /// Runs the next command. Returns what it warned of, and the kinds of all checkpoints.
    pub fn next_command(&self) -> (String, Vec<String>) {
        let ran = Ran::of(&mut self.sandbox.turnback(&["--json", "log"]));
        let notices = ran.stderr.clone();
        (notices, ran.json().as_array().unwrap().iter().map(|checkpoint| text(&checkpoint["kind"])).collect())
    }
}

//! `turnback rewind`, on a real pseudo-terminal.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use turnback_store::{Home, SnapshotOptions, Workspace};
use vt100::Color;

use crate::support::{Ran, Sandbox, TURNBACK, Terminal};

/// A key right after this one would read as Alt with that key, so wait for its effect.
const ESCAPE: &str = "\x1b";

fn turn(sandbox: &Sandbox, session: &str, prompt: &str, script: &str) {
    sandbox.ok(&["run", "--session", session, "-m", prompt, "--", "sh", "-ec", script]);
}

fn three_turns(sandbox: Sandbox) -> Sandbox {
    sandbox.sh("echo apple > a; echo banana > b");
    turn(&sandbox, "pi", "Change the fruit", "echo apricot > a; echo blueberry > b");
    turn(&sandbox, "claude", "Add a vegetable", "echo carrot > c");
    turn(&sandbox, "pi", "Add two nuts", "printf 'almond\\npecan\\n' > n");
    sandbox
}

fn open(sandbox: &Sandbox) -> Terminal {
    let mut terminal = Terminal::start(&mut sandbox.turnback(&["rewind"]), 110, 30);
    terminal.see("q quit");
    terminal
}

#[track_caller]
fn ends_well(terminal: &mut Terminal) {
    assert_eq!(terminal.wait().code(), Some(0), "{}", terminal.text());
    assert!(terminal.is_given_back());
}

fn colour_of(terminal: &Terminal, text: &str) -> Color {
    let screen = terminal.text();
    let (row, start) =
        screen.lines().enumerate().find_map(|(row, line)| Some((row, line.split_once(text)?.0))).unwrap();
    terminal.screen().cell(row as u16, start.chars().count() as u16).unwrap().fgcolor()
}

#[test]
fn it_lists_turns_with_a_coloured_diff_and_leaving_changes_nothing() {
    let sandbox = three_turns(Sandbox::new());
    let (before, history) = (sandbox.copy(), sandbox.json(&["log"]));
    let mut terminal = open(&sandbox);
    terminal.see("Turn 1 of 3 ").see("+pecan").see("+2 -0  pi").see("+1 -0  claude").see("+2 -2  pi");
    terminal.press("jj").see("-apple").see("+blueberry").see_no("+pecan");
    assert_eq!(colour_of(&terminal, "-apple"), Color::Idx(1));
    assert_eq!(colour_of(&terminal, "+blueberry"), Color::Idx(2));
    terminal.press("d").see("Changed since").see("+carrot");
    terminal.press("?").see("undo only this turn").see("Esc back").press(ESCAPE).see("q quit");
    // Pasted text is not keys, although it holds a restore and its confirmation.
    terminal.press("\x1b[200~r\r\r\x1b[201~k").see("Turn 2 of 3");
    terminal.press("r").see("Would restore").see("Esc back").press(ESCAPE).see("q quit");
    ends_well(terminal.press("q"));
    assert_eq!((sandbox.copy(), sandbox.json(&["log"])), (before, history));

    let mut plain = Terminal::start(sandbox.turnback(&["rewind"]).env("NO_COLOR", "1"), 110, 30);
    assert_eq!(colour_of(plain.see("+pecan"), "+pecan"), Color::Default);
}

#[test]
fn it_restores_to_either_end_of_a_turn_and_takes_a_restore_back() {
    let sandbox = three_turns(Sandbox::new());
    let before = sandbox.copy();
    let mut terminal = open(&sandbox);
    terminal.press("j\r").see("Would restore").see("deleted   c").see("deleted   n").press("\r");
    ends_well(&mut terminal);
    assert!(terminal.text().contains("turnback redo"));
    assert_eq!(sandbox.sh("cat *"), "apricot\nblueberry\n");

    ends_well(open(&sandbox).see("[undone] Add two nuts").press("u").see("Would take back").press("\r"));
    assert_eq!(sandbox.copy(), before);

    ends_well(open(&sandbox).press("/vegetable\rR").see("Would restore").press("\r"));
    assert_eq!(sandbox.sh("cat *"), "apricot\nblueberry\ncarrot\n");
}

#[test]
fn it_searches_and_undoes_only_the_chosen_files_of_one_turn() {
    let sandbox = three_turns(Sandbox::new());
    let mut terminal = open(&sandbox);
    terminal.press("/CLAUDE").see("Turn 1 of 1 ").see("+carrot");
    terminal.press("x").see("No turn matches").press("\rur/").press("\x15pi fruit\r").see("+blueberry");
    terminal.press("\tj ").see("1 of 2 chosen").press("u").see("Would undo turn").press("\r");
    ends_well(&mut terminal);
    assert_eq!(sandbox.sh("cat *"), "apricot\nbanana\ncarrot\nalmond\npecan\n");
}

#[test]
fn a_refusal_is_shown_with_its_ways_forward() {
    let sandbox = three_turns(Sandbox::with_git());
    sandbox.sh("git add -A; git commit -qm 'Keep it all'; echo avocado > a");
    let (before, head) = (sandbox.copy(), sandbox.git(&["rev-parse", "HEAD"]));
    let mut terminal = open(&sandbox);
    terminal.press("Gu").see("Refused").see("Keep it all").see("a change files only");
    terminal.press("a").see("o overwrite").see("f choose files");
    terminal.press("o").see("Would undo turn");
    assert_eq!(sandbox.copy(), before);
    ends_well(terminal.press("\r"));
    assert_eq!(sandbox.sh("cat a b c"), "apple\nbanana\ncarrot\n");
    assert_eq!(sandbox.git(&["rev-parse", "HEAD"]), head);
}

#[test]
fn the_store_is_free_while_it_waits_for_a_person() {
    let sandbox = three_turns(Sandbox::new());
    let mut terminal = open(&sandbox);
    terminal.see("+pecan");
    turn(&sandbox, "other", "While it lists", "echo 1 > d");
    terminal.press("u").see("Would undo turn");
    turn(&sandbox, "other", "While it asks", "echo 2 > d");
    ends_well(terminal.press("\r"));
    assert_eq!(sandbox.sh("ls; cat d"), "a\nb\nc\nd\n2\n");
}

#[test]
fn it_answers_keys_while_the_store_is_busy_and_ctrl_c_calls_a_restore_off() {
    let sandbox = three_turns(Sandbox::new());
    let before = sandbox.copy();
    let mut terminal = open(&sandbox);
    terminal.see("+2 -2  pi").press("G").see("+blueberry").press("r").see("Plan: 4 changes");
    let lock = std::fs::File::open(sandbox.sh("find $HOME -name lock").trim()).unwrap();
    lock.lock().unwrap();
    terminal.press("\r").see("Ctrl-C rolls back").press("\x03");
    terminal.until("the terminal", |terminal| terminal.is_given_back());
    lock.unlock().unwrap();
    assert_eq!(terminal.wait().code(), Some(1));
    assert!(terminal.text().contains("interrupted"), "{}", terminal.text());
    assert_eq!(sandbox.copy(), before);
}

#[test]
fn prompts_names_and_content_stay_text_and_wide_ones_keep_the_layout() {
    let sandbox = Sandbox::new();
    let attack = "\x1b]0;owned\x07\x1b[2J\u{9b}1m";
    sandbox.ok(&[
        "snapshot",
        "--session",
        attack,
        "-m",
        &format!("{attack}\n{}", "日本語の長い指示🎉".repeat(20)),
    ]);
    sandbox.write(attack, format!("{attack}\n"));
    sandbox.write("設計/メモ.txt", format!("{}\n\tend\r\n", "漢字".repeat(100)));
    sandbox.ok(&["snapshot", "--session", attack, "--end"]);
    let mut terminal = open(&sandbox);
    terminal
        .see(r"+\u{1b}]0;owned\u{7}")
        .see("設計/メモ.txt")
        .see("+漢字漢字")
        .see(r"+    end\r")
        .see("+3 -0");
    terminal.until("straight edges", |terminal| {
        let edge = |row, column| terminal.screen().cell(row, column).unwrap().contents();
        (1..28).all(|row| edge(row, 44) == "┃" && ["│", "┐", "┘"].contains(&edge(row, 109)))
    });
    terminal
        .press("p")
        .see("Prompt")
        .see("日本語の長い指示🎉日本語")
        .see("Esc back")
        .press(ESCAPE)
        .see("q quit");
    ends_well(terminal.press("u").see("Would undo turn").press("\r"));
    let written = String::from_utf8_lossy(&terminal.written);
    assert!(!["\x1b]", "\x07", "\u{9b}"].iter().any(|control| written.contains(control)));
}

#[test]
fn it_works_in_any_window() {
    let sandbox = three_turns(Sandbox::new());
    for (columns, rows) in [(1, 1), (2, 2), (3, 40), (200, 1), (7, 5), (79, 15), (80, 15)] {
        let mut terminal = Terminal::start(&mut sandbox.turnback(&["rewind"]), columns, rows);
        terminal.until("the picker", |terminal| terminal.screen().hide_cursor());
        for keys in ["G", "\t", " ", "\t", "G", "\x1b[6~", "\x1b[C", "?", "G", "q", "p", "q", "/x", "\r", "u"]
        {
            terminal.press(keys).read();
        }
        ends_well(terminal.press("\x03"));
    }
    let mut terminal = open(&sandbox);
    terminal.see("+pecan").resize(30, 8).see_no("+pecan").see("Add two nuts").see("━┛");
    terminal.resize(60, 24).see("+pecan").see("Add a vegetable");
    let mut small = Terminal::start(&mut sandbox.turnback(&["rewind"]), 30, 8);
    small.see("Add two nuts").press("\t\t").see("+pecan").press("u").see("Would undo turn");
    ends_well(small.press("\r"));
    assert_eq!(sandbox.sh("ls"), "a\nb\nc\n");
}

#[test]
fn every_file_of_a_large_turn_can_be_reached() {
    let sandbox = Sandbox::new();
    turn(&sandbox, "pi", "Many", "for n in $(seq 100 399); do echo text-$n > f$n; done; seq 20000 > long");
    let mut terminal = open(&sandbox);
    terminal.see("301 files").see("+text-100").press("\tGk").see("+text-399");
    terminal.press("\tG").see("`turnback diff` shows the rest").press("g").see("+text-100");
}

#[test]
fn a_long_history_opens_with_its_newest_turns_and_all_of_it_is_searched() {
    let sandbox = Sandbox::new();
    let stores = sandbox.dir.join("stores");
    let workspace = Workspace::open(Home::at(&stores).unwrap(), &sandbox.root).unwrap();
    for number in 1..=130 {
        workspace
            .snapshot(&SnapshotOptions { message: format!("prompt <{number}>"), ..Default::default() })
            .unwrap();
    }
    let mut terminal = Terminal::start(sandbox.turnback(&["rewind"]).env("TURNBACK_HOME", stores), 110, 30);
    terminal.see("prompt <130>").press("/<7>").see("Turn 1 of 1 ").see("prompt <7>");
    terminal.press(ESCAPE).see("Turn 124 of 130 ");
    assert!(
        String::from_utf8_lossy(&terminal.written).contains("100+"),
        "the first picture waits for no more"
    );
}

#[test]
fn signals_and_a_closed_window_end_it_and_the_terminal_is_given_back() {
    let sandbox = three_turns(Sandbox::new());
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let mut terminal = open(&sandbox);
        assert!(!terminal.is_given_back());
        terminal.signal(signal);
        assert_eq!(terminal.wait().signal(), Some(signal.as_raw()));
        assert!(terminal.is_given_back());
    }
    let mut deaf = sandbox.command("sh");
    let mut terminal =
        Terminal::start(deaf.args(["-c", "trap '' HUP; exec \"$0\" rewind", TURNBACK]), 80, 24);
    terminal.see("+pecan").hang_up();
    assert!(!terminal.wait().success());
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_gives_the_terminal_back_and_its_message_stays() {
    let sandbox = three_turns(Sandbox::new());
    let mut terminal =
        Terminal::start(sandbox.turnback(&["rewind"]).env("TURNBACK_FAULT_PANIC", "1"), 110, 30);
    assert_eq!(terminal.wait().code(), Some(101));
    assert!(terminal.is_given_back() && terminal.text().contains("injected fault"), "{}", terminal.text());
}

#[test]
fn ctrl_z_hands_over_to_the_shell_and_fg_comes_back() {
    let sandbox = three_turns(Sandbox::new());
    let script = "\"$0\" rewind; echo in the shell; read line; fg";
    let mut terminal = Terminal::start(sandbox.command("bash").args(["-mc", script, TURNBACK]), 110, 30);
    terminal.see("+pecan").press("\x1a").see("in the shell");
    assert!(terminal.is_given_back());
    sandbox.snapshot();
    ends_well(terminal.press("\n").see("+pecan").press("q"));
}

#[test]
fn with_json_the_result_goes_to_a_pipe() {
    let sandbox = three_turns(Sandbox::new());
    let mut command = sandbox.command("sh");
    let mut terminal =
        Terminal::start(command.args(["-c", "\"$0\" rewind --json > ../result", TURNBACK]), 80, 24);
    ends_well(terminal.see("+pecan").press("u").see("Would undo turn").press("\r"));
    let result: serde_json::Value = serde_json::from_str(&sandbox.read("../result")).unwrap();
    assert_eq!(result["changes"], serde_json::json!([{ "path": "n", "status": "deleted" }]));
}

#[test]
fn without_a_terminal_or_a_history_it_says_what_to_do() {
    let sandbox = Sandbox::new();
    let ran = Ran::of(&mut sandbox.turnback(&["rewind"]));
    assert!(ran.code == Some(2) && ran.stderr.contains("turnback log"), "{ran:?}");
    let mut terminal = Terminal::start(&mut sandbox.turnback(&["rewind"]), 200, 24);
    assert_eq!(terminal.wait().code(), Some(1));
    assert!(terminal.text().contains("turnback snapshot"));
}

//! Killed, interrupted, or out of room: the store is the old one or the new one, and a rerun completes it.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal};

use crate::support::{Sandbox, WORLD, random_points};

const SIZES: &str = "--memory 2MiB --partition-rows 4000 --json";

fn wait_for(sandbox: &Sandbox, pattern: &str, child: &mut Child) {
    while !sandbox.files("store").iter().any(|file| file.contains(pattern)) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before {pattern} appeared");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn signal(name: &str, child: &Child) {
    assert!(Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}

#[test]
fn kill_9_at_random_moments_leaves_the_old_store_or_the_new() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    sandbox.write("1.csv", random_points(0..40_000));
    sandbox.write("2.csv", random_points(40_000..80_000));
    let contents = |store: &str| sandbox.run(&format!("query {store} {WORLD}")).stdout;
    for step in ["build 1.csv -o STORE", "build 2.csv -o STORE --append", "compact STORE --full"] {
        let line = |store| {
            format!(
                "{} {}",
                step.replace("STORE", store),
                if step.starts_with("build") { SIZES } else { "--memory 2MiB" }
            )
        };
        let old = contents("store");
        let start = Instant::now();
        sandbox.ok(&line("undisturbed"));
        let took = start.elapsed();
        let new = contents("undisturbed");
        for attempt in 0.. {
            let mut child = sandbox.command("", &line("store")).spawn().unwrap();
            std::thread::sleep(took.mul_f64(rng.f64() * (0.3 + 0.05 * f64::from(attempt))));
            child.kill().unwrap();
            child.wait().unwrap();
            let now = contents("store");
            assert!(now == old || now == new, "{step}");
            if now == new {
                break;
            }
        }
        sandbox.ok("verify store");
    }
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!(
        sandbox
            .files("store")
            .iter()
            .filter(|file| !file.contains("manifests") && !file.contains("receipts") && !file.contains("_delta_log"))
            .count(),
        20 + 2
    );
}

/// Stops a build of `p.csv` with a signal once some of its work is done.
fn stopped_build(name: &str) -> (Sandbox, String, std::process::Output) {
    let sandbox = Sandbox::new();
    let line = format!("build p.csv -o store {SIZES}");
    sandbox.write("p.csv", random_points(0..300_000));
    let mut command = sandbox.command("", &line);
    // The tests themselves may run under nohup, which a shell cannot undo.
    // SAFETY: between fork and exec it only calls `signal`, which is allowed there, and sets no handler.
    unsafe { command.pre_exec(|| Ok(nix::sys::signal::signal(Signal::SIGHUP, SigHandler::SigDfl).map(drop)?)) };
    let mut child = command.spawn().unwrap();
    wait_for(&sandbox, "-2.done", &mut child);
    signal(name, &child);
    (sandbox, line, child.wait_with_output().unwrap())
}

#[test]
fn a_deletions_note_is_no_sign_that_a_dead_writer_lives() {
    let (sandbox, ..) = stopped_build("INT");
    let files = Vec::from_iter(sandbox.files("store").iter().map(|file| sandbox.path("store").join(file)));
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(7200);
    files.iter().for_each(|file| std::fs::File::open(file).unwrap().set_modified(long_ago).unwrap());
    let record = files.iter().find(|file| file.extension().is_some_and(|end| end == "done")).unwrap();
    let note = record.with_file_name("deletion-1.bin");
    std::fs::write(&note, "").unwrap();
    sandbox.ok("vacuum store");
    assert!(!record.exists() && !note.exists());
}

#[test]
fn ctrl_c_ends_cleanly_and_the_same_command_resumes() {
    let (sandbox, line, output) = stopped_build("INT");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1)
            && stderr.contains("run the same command")
            && stderr.ends_with("error: interrupted\n"),
        "{stderr}"
    );
    assert!(sandbox.files("store").iter().all(|file| !file.ends_with(".tmp")));
    sandbox.fails("info store", 1, &["unfinished"]);
    sandbox.ok("vacuum store").says(&["removed 0 files"]);
    assert!(
        sandbox.ok(&format!("{line} --threads 5")).says(&["resuming"]).summary()["resumed_tasks"].as_u64() >= Some(2)
    );
    sandbox.ok(&line.replace("store", "undisturbed"));
    let bytes = |store: &str| -> Vec<_> {
        sandbox
            .ok(&format!("info {store} --files"))
            .lines()
            .iter()
            .map(|file| std::fs::read(sandbox.path(file)).unwrap())
            .collect()
    };
    assert!(bytes("store") == bytes("undisturbed"));
    assert_eq!(sandbox.files("store").len(), 75 + 5);
}

#[test]
fn a_hangup_stops_a_build_except_under_nohup() {
    assert_eq!(stopped_build("HUP").2.status.code(), Some(1));
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", random_points(0..300_000));
    let mut child = sandbox.command("trap '' HUP", &format!("build p.csv -o store {SIZES}")).spawn().unwrap();
    wait_for(&sandbox, "-2.done", &mut child);
    signal("HUP", &child);
    assert!(child.wait().unwrap().success());
    assert_eq!(sandbox.ok("verify store --json").report()["rows"], 300_000);
}

#[test]
fn changed_input_or_options_start_afresh() {
    for (input, flags) in [(Some(random_points(1..300_001)), ""), (None, "--sort geohash")] {
        let (sandbox, line, _) = stopped_build("KILL");
        input.iter().for_each(|input| sandbox.write("p.csv", input));
        assert_eq!(sandbox.ok(&format!("{line} {flags}")).summary()["resumed_tasks"], 0);
        assert_eq!(
            sandbox.ok(&format!("query store {WORLD} --where 'row = 0' --count")).count(),
            u64::from(input.is_none())
        );
        assert_eq!(sandbox.files("store").len(), 75 + 5);
    }
}

#[test]
fn a_spill_that_a_power_cut_has_spoiled_is_never_believed() {
    let (sandbox, line, _) = stopped_build("KILL");
    for run in sandbox.files("store").iter().filter(|file| file.ends_with(".run")).map(|file| format!("store/{file}")) {
        let mut bytes = std::fs::read(sandbox.path(&run)).unwrap();
        bytes[1000..2000].fill(0);
        sandbox.write(&run, bytes);
    }
    sandbox.fails(&line, 1, &["spill file is damaged", "run the command again"]);
    assert_eq!(sandbox.ok(&line).summary()["rows"], 300_000);
}

#[test]
fn a_full_disk_ends_cleanly() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", random_points(0..100_000));
    let line = "build p.csv -o store --memory 2MiB --doubles --json";
    // The spills fit under this limit on a file's size, and the partition does not.
    let outcome = sandbox.run_with("trap '' XFSZ; ulimit -f 2500", line, &[]);
    assert_eq!(outcome.says(&["cannot write store/", "free some space", "run the same command"]).status, Some(1));
    assert!(sandbox.files("store").iter().all(|file| file.starts_with("_pointsieve") && !file.ends_with(".tmp")));
    assert!(sandbox.ok(line).summary()["resumed_tasks"].as_u64() >= Some(5));
}

#[test]
fn a_vacuum_spares_a_pipe_that_is_being_fed_and_an_interrupted_one_is_not_taken_for_whole() {
    let sandbox = Sandbox::new();
    for (is_vacuumed, rows) in [(true, 5000), (false, 5000), (true, 10_000)] {
        let mut child = sandbox.command("", "build - -o store --append").spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(random_points(0..5000).as_bytes()).unwrap();
        wait_for(&sandbox, "begun", &mut child);
        if is_vacuumed {
            sandbox.ok("vacuum store --older-than 0s").says(&["removed 0 files"]);
        } else {
            signal("INT", &child);
            std::thread::sleep(Duration::from_millis(200));
        }
        assert_eq!(child.wait_with_output().unwrap().status.success(), is_vacuumed);
        assert_eq!(sandbox.ok("verify store --json").report()["rows"], rows);
        assert!(sandbox.files("store").iter().all(|name| !name.contains("lease") && !name.contains("plan")));
    }
}

#[test]
fn a_changed_list_starts_afresh() {
    let sandbox = Sandbox::new();
    let line = format!("build p.csv -o store {SIZES} --where 'row not in @out.txt'");
    sandbox.write("p.csv", random_points(0..300_000));
    sandbox.write("out.txt", "1\n");
    let mut child = sandbox.command("", &line).spawn().unwrap();
    wait_for(&sandbox, "-2.done", &mut child);
    signal("KILL", &child);
    child.wait().unwrap();
    sandbox.write("out.txt", "2\n");
    assert_eq!(sandbox.ok(&line).summary()["resumed_tasks"], 0);
    assert_eq!(sandbox.ok("query store --where 'row < 3' --columns row").sorted_rows(), ["0", "1"]);
}

#[test]
fn a_new_file_beside_the_others_keeps_their_runs() {
    // Stopped while it reads, and while it writes partitions.
    for (moment, new) in [("-2.done", "feed/a.csv"), ("range-0.done", "feed/z.csv")] {
        let sandbox = Sandbox::new();
        let line = "build feed -o store --memory 16MiB --threads 1 --partition-rows 50 --block-rows 50 --json";
        let padded = random_points(0..70_000).replace('\n', &format!(",{}\n", "x".repeat(100)));
        sandbox.write("feed/p.csv", &padded);
        let mut child = sandbox.command("", line).spawn().unwrap();
        wait_for(&sandbox, moment, &mut child);
        signal("KILL", &child);
        child.wait().unwrap();
        sandbox.write(new, random_points(70_000..70_100));
        assert!(sandbox.ok(line).summary()["resumed_tasks"].as_u64() >= Some(2), "{moment}");
        let rows = |source| sandbox.ok(&format!("query {source} --columns row,lon,lat")).sorted_rows();
        assert!(rows("store") == rows("feed"), "{moment}");
        let partitions = sandbox.ok("verify store --json").report()["partitions"].as_u64().unwrap();
        assert_eq!(sandbox.files("store").len() as u64, partitions + 5);
    }
}

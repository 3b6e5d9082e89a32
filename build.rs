//! Sets how the command is linked, and tells the tests what they have, so that those which lack it are reported as skipped.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Relocating the command's tables at each start would add about 7% to a small query's time.
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    for (variable, flag) in [
        ("POINTSIEVE_DATA", "real_data"),
        ("POINTSIEVE_S3_ENDPOINT", "s3_server"),
        ("POINTSIEVE_AZURE_ENDPOINT", "other_clouds"),
    ] {
        println!("cargo::rustc-check-cfg=cfg({flag})");
        println!("cargo::rerun-if-env-changed={variable}");
        if std::env::var_os(variable).is_some() {
            println!("cargo::rustc-cfg={flag}");
        }
    }
}

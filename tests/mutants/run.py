#!/usr/bin/env python3
"""`make mutants`: breaks the guard's rules one at a time, in a copy, and requires a check to fail."""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# With a build folder of its own, so that nothing mutated is ever taken for the real thing.
COPY = ROOT / "target/mutants"
TABLE = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text())

Mutant = dict[str, str]


def mutated(mutant: Mutant) -> str:
    source = (ROOT / mutant["file"]).read_text()
    if source.count(mutant["was"]) != 1:
        sys.exit(f"{mutant['file']} does not hold `{mutant['was']}` exactly once; update mutants.toml")
    return source.replace(mutant["was"], mutant["is"])


def copy_sources() -> None:
    COPY.mkdir(parents=True, exist_ok=True)
    for name in ["Cargo.toml", "Cargo.lock"]:
        shutil.copy(ROOT / name, COPY)
    for name in ["benches", "guard", "src", "tests"]:
        shutil.rmtree(COPY / name, ignore_errors=True)
        shutil.copytree(ROOT / name, COPY / name, copy_function=shutil.copy)


def passes(check: str, log: Path) -> bool:
    command = [
        "cargo",
        "test",
        "--locked",
        "--workspace",
        *TABLE["checks"][check].split(),
        "--",
        "--include-ignored",
    ]
    environment = os.environ | {"CARGO_TARGET_DIR": str(COPY / "target"), "AWS_EC2_METADATA_DISABLED": "true"}
    with log.open("w") as output:
        return subprocess.call(command, cwd=COPY, env=environment, stdout=output, stderr=output) == 0


def is_caught(mutant: Mutant, log: Path) -> bool:
    file = COPY / mutant["file"]
    original = file.read_text()
    file.write_text(mutated(mutant))
    has_passed = passes(mutant["check"], log)
    file.write_text(original)
    # A mutant that does not compile fails too, and shows nothing.
    return not has_passed and mutant["says"] in log.read_text().partition("\nfailures:\n")[2]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", help="only these rules, such as G4")
    parser.add_argument("--dry-run", action="store_true", help="only see that each mutant fits the source")
    arguments = parser.parse_args()
    mutants = [it for it in TABLE["mutant"] if not arguments.rules or it["rule"] in arguments.rules]
    if not mutants:
        parser.error("no mutant breaks such a rule; name some of G1 to G12")
    for mutant in mutants:
        mutated(mutant)
    if arguments.dry_run:
        return 0
    copy_sources()
    for check in sorted({mutant["check"] for mutant in mutants}):
        if not passes(check, COPY / "unbroken.log"):
            sys.exit(f"the check `{check}` fails with nothing broken; see {COPY / 'unbroken.log'}")
    missed = 0
    for mutant in mutants:
        log = COPY / f"{TABLE['mutant'].index(mutant) + 1}.log"
        caught = is_caught(mutant, log)
        missed += not caught
        outcome = f"caught ({mutant['says']})" if caught else f"MISSED, see {log}"
        print(f"{mutant['rule']}, {mutant['fault']}: {outcome}", flush=True)
    print(f"{len(mutants) - missed} of {len(mutants)} mutants were caught")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())

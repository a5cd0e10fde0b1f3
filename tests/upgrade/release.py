"""The released commit, built from git under the build folder. Run this file to build it ahead."""
import fcntl
import os
import shutil
import subprocess

from harness import BUILD, ROOT

VERSION = "0.1.0"
COMMIT = "90cf0eb2e48ca06bea07c5c85ce62a5759d6b8cc"
SOURCE = BUILD / f"release-{VERSION}"
RELEASED = SOURCE / "build"


def run(*command, **options):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout[-4000:] + done.stderr).decode(errors="replace")
    return done.stdout


def in_history():
    """False in a shallow clone or an unpacked archive. Any other trouble with git is an error."""
    if not (ROOT / ".git").exists():
        return False
    answer = run("git", "cat-file", "--batch-check", input=f"{COMMIT}\n".encode())
    return answer.split()[1] != b"missing"


def build():
    """Builds the programs once, however many processes ask."""
    stamp = SOURCE / "built"
    with open(BUILD / "CMakeCache.txt") as lock:  # any file that is always there
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == COMMIT:
            return
        shutil.rmtree(SOURCE, ignore_errors=True)
        SOURCE.mkdir()
        run("tar", "-x", "-C", SOURCE, input=run("git", "archive", COMMIT))
        # Without optimisation, which is most of the build's time.
        run("cmake", "-S", SOURCE, "-B", RELEASED, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None",
            "-DGPULOT_MAN_PAGES=OFF")
        run("cmake", "--build", RELEASED)
        stamp.write_text(COMMIT)


def package(folder):
    """The release's Debian package for one host."""
    build()
    run(SOURCE / "scripts/package", "deb",
        env={**os.environ, "GPULOT_BUILD": str(RELEASED), "GPULOT_DIST": str(folder)})
    return next(folder.glob("gpulot_*.deb"))


def install(build_folder, prefix):
    """Puts a build's programs in `prefix` as dpkg does: each is renamed over the old file, which
    the processes that are running keep."""
    def replace(source, target):
        draft = f"{target}.new"
        shutil.copy(source, draft, follow_symlinks=False)
        os.replace(draft, target)

    for part in ("bin", "lib"):
        shutil.copytree(build_folder / part, prefix / part, copy_function=replace,
                        dirs_exist_ok=True)
    run("chmod", "-R", "a+rX", prefix)
    return prefix


if __name__ == "__main__" and in_history():
    build()

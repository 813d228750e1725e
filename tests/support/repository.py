"""A user's Git repository."""

from tests.support.lab import run

_SETTINGS = ("user.name=Ann", "user.email=ann@example.edu", "commit.gpgsign=false", "protocol.file.allow=always")


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return run("git", *settings, *arguments, cwd=self.folder).stdout.strip()

    def write(self, files):
        """None deletes a file."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

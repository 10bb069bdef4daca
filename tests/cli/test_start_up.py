"""What keeps a short command quick, and that it changes nothing."""

import sqlite3
from contextlib import closing

from django.urls import resolve

from config.urls import OPERATIONS
from tests.support.evals import an_eval
from tests.support.processes import Shell

MIGRATE = """
import django
from django.core.management import call_command
django.setup()
call_command("migrate", skip_checks=True)
"""


def contents(shell):
    """The order of columns and the names that Django makes up depend on a table's history, and mean nothing."""
    with closing(sqlite3.connect(shell.folder / ".everdict/everdict.sqlite3")) as database:
        found = {
            "migrations": set(database.execute("SELECT app, name FROM django_migrations")),
            "permissions": set(database.execute("SELECT codename, name FROM auth_permission")),
        }
        for table, sql in database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall():
            indexes = [
                (unique, partial, [row[2] for row in database.execute(f"PRAGMA index_info({name})")])
                for _, name, unique, _, partial in database.execute(f"PRAGMA index_list({table})").fetchall()
            ]
            found[table] = {
                "columns": {row[1:] for row in database.execute(f"PRAGMA table_info({table})")},
                "keys": {row[2:] for row in database.execute(f"PRAGMA foreign_key_list({table})")},
                "indexes": sorted(indexes),
                "checks": sql.count("CHECK"),
            }
    return found


def test_a_new_data_folder_holds_what_the_migrations_would_have_made(tmp_path):
    new, replayed = Shell(tmp_path / "new"), Shell(tmp_path / "replayed", DJANGO_SETTINGS_MODULE="config.settings")
    new.run("list")
    assert replayed.python(MIGRATE).returncode == 0
    assert contents(new) == contents(replayed)


def test_a_run_of_a_command_imports_neither_the_pages_nor_what_calls_models(shell):
    shell.write("cases.csv", "task,expected\nword,word\n")
    shell.write("eval.yaml", an_eval(dataset={"file": "cases.csv"}))
    lines = shell.run("run", "eval.yaml", PYTHONPROFILEIMPORTTIME="1").stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "scorecards.trials.attempt" in imported
    assert imported & {"everdict.pages.table", "httpcore2", "numpy", "genai_prices", "aiohttp", "rich"} == set()


def test_every_route_leads_to_the_same_operations_embedded_as_on_a_server():
    def operations(urls):
        paths = {operation.path.replace("{", "1").replace("}", "") for operation in OPERATIONS}
        return {path: resolve(path, urls).func.initkwargs["operations"] for path in paths}

    assert operations("config.embedded_urls") == operations("config.urls")

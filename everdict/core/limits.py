"""This module holds every limit on input and output. docs/limits.md states the main ones for users."""

KIB = 1024
MIB = 1024 * KIB

BODY_BYTES = 16 * MIB
BLOB_BYTES = 1024 * MIB
NESTING = 64
# YAML aliases let a small file stand for a huge one.
DOCUMENT_VALUES = 5_000_000

DATASET_BYTES = 1024 * MIB
# JSON, YAML and xlsx are read whole; CSV and JSON Lines stream.
WHOLE_DATASET_BYTES = 128 * MIB
DATASET_LINES = 50_000_000
SHEET_CELLS = 20_000_000
SHEET_ROWS = 2**20
CASES = 1_000_000
# This is as many as a spreadsheet has.
COLUMNS = 16_384
ROW_GROUP_VALUES = 20_000_000
# Python's parser takes a hundred times the memory of its text.
PRINTED_CELL_CHARS = 256 * KIB
CASE_BYTES = 8 * MIB
CASE_GRADERS = 1000
CASE_ID_CHARS = 300
TURNS = 200
TRIALS_PER_CASE = 100
TRIALS_PER_SCORECARD = 2_000_000
MATRIX_VARIANTS = 100
TRACES_PER_CASE = 10_000
WINDOW_TRACES = 10_000
CONCURRENCY = 512
TIMEOUT_SEC = 7 * 24 * 3600

COMMAND_CHARS = 32 * KIB
HARNESS_FILES = 10_000
HARNESS_BYTES = 256 * MIB
# A Python agent may take this long to import, or its time limit for a trial if that is longer.
IMPORT_SEC = 60
SERVICES = 16
REPLY_BYTES = 16 * MIB
MODEL_CALL_BYTES = 64 * MIB
DOM_CHARS = 4 * MIB

HARBOR_FILES = 20_000
TASK_TOML_DOTS = 5000
TASK_BYTES = 512 * MIB
REPO_BYTES = 512 * MIB
REPO_FILES = 200_000
GIT_SEC = 600
DIFF_BYTES = 4 * MIB

SANDBOX_MEMORY_MB = 4096
SANDBOX_PROCESSES = 2048
# How long a container waits for another worker, and how long one that belongs to no run may live.
ADOPTION_SEC = 24 * 3600
SPARE_SANDBOX_SEC = 6 * 3600

LOG_BYTES = 64 * KIB
STDOUT_BYTES = 2 * MIB
STDERR_BYTES = 64 * KIB
RECORDING_BYTES = 4 * MIB
RECORDING_DAYS = 30
TRACE_BYTES = 16 * MIB
DETAIL_CHARS = 2000
SCORES_PER_GRADER = 100
REGEX_SEC = 2.0
REGEX_STEPS = 100_000
SECRET_CHARS = 64 * KIB

PAGE_ITEMS = 1000
PAGE_BYTES = 8 * MIB
INLINE_ITEMS = 200


def in_mib(size: int) -> str:
    return f"{size // MIB:,} MiB"

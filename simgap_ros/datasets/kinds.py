"""How the earlier outputs of `simgap annotate` are known."""

from simgap_ros.logs.tables.lerobot import INFO
from simgap_ros.outputs import FileKind, FolderKind
from simgap_ros.outputs.kinds import report

FRAMES = FileKind("table of annotated frames", rb"simgap_ros/annotate")
EPISODES = FileKind("table of episodes", rb"\Aepisode_index,path,frames,duration,arm,")
DATASET = FileKind("annotated dataset", rb'"observation\.simgap\.force"', inside=INFO)
ANNOTATIONS = FolderKind(
    {"frames.parquet": FRAMES, "episodes.csv": EPISODES, "report.html": report("dataset")},
    optional={"dataset": DATASET},
)

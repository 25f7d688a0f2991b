from types import SimpleNamespace

from simgap_ros.nodes.recorder.node import Recorder


def test_a_resent_message_keeps_its_place_in_the_bag():
    batches, written = iter([[(b"a", 1.0), (b"b", 3.0), (b"c", 2.0)], [(b"d", 2.5)]]), []
    recorder = Recorder.__new__(Recorder)  # without a node, since DDS cannot be made to resend
    recorder._inboxes = {"/joint_states": SimpleNamespace(take=lambda: next(batches))}
    recorder._bag = SimpleNamespace(write=written.extend)
    recorder._log_times, recorder._written = {}, 0
    recorder._write()
    recorder._write()
    times, _, payloads = zip(*written, strict=True)
    assert payloads == (b"a", b"b", b"c", b"d")
    assert list(times) == sorted(set(times))

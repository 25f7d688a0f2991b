import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from log_cases import JOINT_STATE, joint_state, store
from property_settings import SEEDED
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState

from simgap_ros.logs.bags.cdr import JointStateDecoder
from simgap_ros.logs.bags.messages import from_messages

NAMES = st.lists(st.text("abé_1", min_size=1, max_size=9), min_size=1, max_size=5, unique=True)
LAYOUTS = st.tuples(
    NAMES, st.text("xy", max_size=9), st.tuples(*[st.booleans()] * 3), st.booleans()
)
ARM_IN_TWO_FRAMES_AROUND_A_HAND = [
    (names, frame, (True, True, True), True)
    for names, frame in ((["a"], "x"), (["b"], "x"), (["a"], "y"))
]


def assert_equal_batches(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert set(ours.names) == set(theirs.names)
        columns = [ours.names.index(name) for name in theirs.names]
        np.testing.assert_array_equal(ours.stamp, theirs.stamp)
        np.testing.assert_array_equal(ours.received, theirs.received)
        np.testing.assert_array_equal(ours.position[:, columns], theirs.position)
        np.testing.assert_array_equal(ours.effort[:, columns], theirs.effort)


@settings(SEEDED, max_examples=80)
@given(st.lists(LAYOUTS, min_size=1, max_size=3), st.integers(1, 12))
@example(ARM_IN_TWO_FRAMES_AROUND_A_HAND, 3)
def test_any_mix_of_layouts_decodes_to_what_was_serialised(layouts, count):
    rng, messages, data = np.random.default_rng(count), [], []
    for index in range(count):
        names, frame, filled, little_endian = layouts[index % len(layouts)]
        arrays = [rng.normal(size=len(names) * present) for present in filled]
        messages.append(joint_state(rng.integers(2 * 10**18), names, *arrays, frame))
        serialised = store().serialize_cdr(messages[-1], JOINT_STATE, little_endian=little_endian)
        data.append(bytes(serialised))
    received, decoder = list(range(count)), JointStateDecoder()
    for _ in range(2):
        assert_equal_batches(decoder.decode(data, received), from_messages(messages, received))


def test_rclpys_own_serialisation_is_decoded():
    message = JointState(name=["a", "bcd"], position=[1.0, 2.0], effort=[3.0, 4.0])
    message.header.stamp.sec, message.header.stamp.nanosec = 5, 6
    (raw,) = JointStateDecoder().decode([serialize_message(message)] * 2)
    assert (raw.names, raw.stamp.tolist()) == (("a", "bcd"), [5_000_000_006] * 2)
    assert (raw.position[1].tolist(), raw.effort[1].tolist()) == ([1.0, 2.0], [3.0, 4.0])


def test_another_layout_is_left_to_the_real_deserialiser():
    data = bytes(store().serialize_cdr(joint_state(1, ["a"], [1.0], [2.0]), JOINT_STATE))
    others = [data[:cut] for cut in range(len(data))] + [data + bytes(32), b"\0\7" + data[2:]]
    assert [JointStateDecoder().decode([data, other]) for other in others] == [None] * len(others)

import numpy as np
import pinocchio
import pytest

from simgap_ros.model.load import load_arm
from simgap_ros.model.regressor import pinocchio_model, regressor
from simgap_ros.simulation.cell import Cell
from simgap_ros.simulation.rough_arm import ORDINARY_ERRORS
from simgap_ros.simulation.scene import Contact, Friction, Hose, Load


def exact_cell(name="fr3", seed=0, **options):
    return Cell(load_arm(name), seed, roughness=0.0, **options)


def torque_of(changes, duration=14.0):
    """What the changes add to the torques of an otherwise equal run."""
    plain, scene = (exact_cell().work(duration, c, parts=False) for c in ((), changes))
    samples = scene.samples()
    return scene, samples.time, samples.torque - plain.samples().torque


@pytest.mark.parametrize("name", ["fr3", "iiwa14"])
def test_the_cell_works_tool_down_within_the_limits(name):
    for seed in range(5):
        work = exact_cell(name, seed).work(60.0, presses=True, wipes=True)
        arm, state = work.arm, work.motion.at(np.arange(0.0, 60.0, 0.05))
        assert (state.position > arm.drives("lower")).all()
        assert (state.position < arm.drives("upper")).all()
        assert (np.abs(state.velocity) < arm.drives("speed_limit")).all()
        assert arm.flange_pose(state.position)[:, 2, 2].max() < -0.99
        edges = np.array([(part.start, part.end) for part in work.parts])
        assert np.allclose(np.diff(edges), 3.0)
        assert not work.motion.at(edges.ravel()).velocity.any()


def test_a_scene_gives_the_same_samples_twice_and_a_new_one_has_fresh_offsets():
    cell = Cell(load_arm("fr3"), 1, rate=1000.0)
    first, second = cell.rest(1.0), cell.rest(1.0)
    assert len(first.samples()) == 1000
    assert np.array_equal(first.samples().torque, first.samples().torque)
    assert np.abs((first.samples().torque - second.samples().torque).mean(axis=0)).max() > 0.3


def test_a_load_adds_the_torque_of_its_regressor():
    load = Load(3.0, 6.0, 1.2)
    scene, time, added = torque_of([load])
    arm, held = scene.arm, (time > 3.05) & (time < 5.95)
    last = regressor(arm, *scene.motion.at(time[held]))[:, :, arm.layout.link(-1)]
    assert np.allclose(added[held], last @ arm.flange_to_link @ load.parameters)
    assert np.allclose(added[(time < 2.95) | (time > 6.05)], 0.0)
    assert scene.added_mass([1.0, 3.0, 4.0]) == pytest.approx([0.0, 0.6, 1.2])


def test_the_true_wrench_explains_the_torque_by_pinocchios_jacobian():
    scene, time, added = torque_of([Hose(2.0), Contact(4.0, 9.0, (3.0, 0.0, 12.0), drag=0.3)])
    arm, model = scene.arm, pinocchio_model(scene.arm).copy()
    flange = pinocchio.Frame("flange", 7, 0, pinocchio.SE3(arm.flange), pinocchio.OP_FRAME)
    frame, data = model.addFrame(flange), model.createData()
    for row in range(0, len(time), 50):
        position = scene.motion.at(time[[row]]).position[0]
        jacobian = pinocchio.computeFrameJacobian(
            model, data, position, frame, pinocchio.LOCAL_WORLD_ALIGNED
        )
        assert np.allclose(added[row], -jacobian.T @ scene.wrench(time[row])[0])
    assert np.allclose(added, -scene.external(time))
    assert 7.0 < np.linalg.norm(scene.wrench(12.0)[0, :3]) < 11.0


def test_a_push_on_an_inner_link_reaches_neither_the_wrist_nor_the_flange():
    scene, time, added = torque_of([Contact(1.0, 3.0, (0.0, 15.0, 5.0), link=3)], 4.0)
    assert np.abs(added[:, :3]).max() > 1.0
    assert not added[:, 4:].any() and not scene.wrench(time).any()


def test_friction_holds_at_rest_within_its_band():
    def friction(changes):
        scene = exact_cell(relaxing=0.0).work(14.0, changes, parts=False)
        return scene, scene.samples()

    (scene, worn), (_, plain) = friction([Friction(0.0, 1, 0.8)]), friction([])
    added, speed = (worn.torque - plain.torque)[:, 1], scene.motion.at(worn.time).velocity[:, 1]
    assert np.abs(added).max() <= 0.8 * 1.2 + 1e-9  # a cold arm has a fifth more
    assert (added * np.sign(speed))[np.abs(speed) > 0.2].min() > 0.8
    assert np.median(np.abs(added[(speed == 0.0) & (worn.time > 3.0)])) > 0.8


def test_sensor_errors_stay_within_their_bounds():
    true, off = (exact_cell(errors=e).rest(0.5).samples() for e in (None, ORDINARY_ERRORS))
    assert 1e-3 < np.abs(off.position - true.position).max() <= np.radians(0.25)
    assert 0.05 < np.abs(off.torque - true.torque).max() < 2.0

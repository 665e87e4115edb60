"""Several machines, played by processes on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import time

from behaviour_studies import DYADSCOPE, arguments, metrics, same_weights, write_study

from dyadscope.runs import Run

CPU = ["--trainer.accelerator=cpu", "--trainer.precision=32-true"]
LOOPBACK = {"GLOO_SOCKET_IFNAME": next(name for _, name in socket.if_nameindex() if name.startswith("lo"))}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def start(command, **variables):
    environment = os.environ | LOOPBACK | variables
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(processes, status=0):
    try:
        said = [process.communicate(timeout=400) for process in processes]
    finally:
        for process in processes:
            process.terminate()
    first, other = (process.returncode for process in processes)
    assert first == status and bool(other) == bool(status), said
    return said


def slurm_tasks(*commands):
    """What `srun` gives one task on each of two nodes."""
    job = {
        "SLURM_JOB_ID": "7",
        "SLURM_JOB_NAME": "train",
        "SLURM_NODELIST": "127.0.0.1",
        "SLURM_LOCALID": "0",
    }
    job |= {
        "SLURM_NTASKS": "2",
        "SLURM_NNODES": "2",
        "SLURM_NTASKS_PER_NODE": "1",
        "MASTER_PORT": free_port(),
    }
    return [
        start([DYADSCOPE, *command, "--trainer.num_nodes=2"], **job, SLURM_PROCID=node, SLURM_NODEID=node)
        for node, command in zip("01", commands, strict=True)
    ]


def test_two_torchrun_nodes_score_as_one_process_does_on_the_same_checkpoint(cli, tmp_path):
    study, two, one = write_study(tmp_path / "study"), tmp_path / "two", tmp_path / "one"
    torchrun = [DYADSCOPE.with_name("torchrun"), "--nnodes=2", "--nproc-per-node=1", "--no-python"]
    torchrun += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [DYADSCOPE, *arguments(study, two, *CPU)]
    (printed, told), (silent, _) = finish(
        [start([*torchrun, f"--node-rank={node}", *command]) for node in "01"]
    )
    assert "Training on 2 × cpu" in told and "Average precision" in printed and not silent

    # An unfinished run that has its checkpoints only scores them.
    shutil.copytree(two, one, ignore=shutil.ignore_patterns("metrics.json"))
    Run(one).write_manifest({key: value for key, value in Run(one).manifest.items() if key != "predictor"})
    assert "Training on 1 × cpu" in cli(*arguments(study, one, *CPU)).err
    assert same_weights(one, two)
    assert metrics(one) == metrics(two) and metrics(one)["test"]["mAP"]["mean"]["value"] > 0.3


def test_a_preempted_slurm_job_fails_and_then_goes_on(cli, tmp_path):
    run = tmp_path / "run"
    command = arguments(
        write_study(tmp_path / "study"), run, *CPU, "--trainer.max_epochs=6", "--checkpoint_every_s=0"
    )
    tasks = slurm_tasks(command, command)
    while tasks[0].poll() is None and not (run / "fits/model/history.csv").exists():
        time.sleep(0.005)
    for task in tasks:
        task.send_signal(signal.SIGTERM)
    finish(tasks, -signal.SIGTERM)
    assert not (run / "fits/model/model.ckpt").exists()

    assert "Resuming model" in cli(*command).err  # on one machine, this time
    epochs = [line.split(",")[0] for line in (run / "fits/model/history.csv").read_text().splitlines()[1:]]
    assert epochs == list("123456") and (run / "report.html").exists()


def test_machines_that_share_no_folder_are_refused(tmp_path):
    study = write_study(tmp_path / "study")
    said = finish(slurm_tasks(*(arguments(study, tmp_path / disk, *CPU) for disk in "ab")), status=2)
    assert "file system that they share" in said[0][1]

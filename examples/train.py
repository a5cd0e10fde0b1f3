"""A small training that saves when it is told to, and goes on from what it saved."""
import argparse
import os
import pathlib
import signal
import sys
import time

import torch  # type: ignore[import]


def save(path: pathlib.Path, state: dict[str, object]) -> None:
    """A job that is killed in the middle of this still has its last checkpoint."""
    draft = path.with_suffix(".draft")
    torch.save(state, draft)
    draft.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--step-seconds", type=float, default=0, help="makes it last longer")
    options = parser.parse_args()

    told_to_stop: list[int] = []
    signal.signal(signal.SIGUSR1, lambda number, _: told_to_stop.append(number))

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=options.lr)

    # Every attempt of a job has the same id.
    checkpoint = pathlib.Path(f"checkpoint-{os.environ.get('GPULOT_JOB_ID', 'local')}.pt")
    first_step = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["random"])
        first_step = state["step"]
    print(f"from step {first_step}")

    for step in range(first_step, options.steps):
        if told_to_stop:
            save(checkpoint, {"model": model.state_dict(), "optimizer": optimizer.state_dict(),
                              "random": torch.get_rng_state(), "step": step})
            sys.exit(f"saved at step {step}")
        inputs = torch.randn(64, 8)
        loss = (model(inputs) - inputs.sum(1, keepdim=True).sin()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        time.sleep(options.step_seconds)
    print(f"loss {loss.item():.9f}")


if __name__ == "__main__":
    main()

"""Install netrans in .venv, then convert and run the example: a classifier of drawn shapes."""

from environments import ROOT, environment, run


def main() -> None:
    programs = environment(ROOT / ".venv", "--editable", ".")
    netrans = programs / "netrans"
    shape = "image[8,24,24,1]"
    run(netrans, "convert", "examples/shapes.pb", "--input", shape, "-o", "build/shapes")
    run(netrans, "run", "build/shapes.json", "examples/shapes_inputs.npz", "-o", "build/shapes.npz")
    run(programs / "python", "examples/classify.py")


if __name__ == "__main__":
    main()

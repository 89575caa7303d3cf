"""PETSc's conjugate gradients, with algebraic multigrid, on a cube. Prints seconds and the answer."""

import time

from petsc4py import PETSc

SIDE = 40

grid = PETSc.DMDA().create([SIDE] * 3, stencil_width=1, stencil_type="star")
matrix = grid.createMat()
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
xs, ys, zs = (range(*limits) for limits in grid.getRanges())
for point in ((x, y, z) for z in zs for y in ys for x in xs):
    row.index = point
    matrix.setValueStencil(row, row, 6.0)
    for axis, step in ((axis, step) for axis in range(3) for step in (-1, 1)):
        if 0 <= point[axis] + step < SIDE:
            column.index = [at + step * (i == axis) for i, at in enumerate(point)]
            matrix.setValueStencil(row, column, -1.0)
matrix.assemble()
solution, source = matrix.createVecs()
source.set(1.0)

start = time.perf_counter()
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("gamg")
solver.setTolerances(rtol=1e-12)
for _ in range(10):
    solver.solve(source, solution)
PETSc.Sys.Print(time.perf_counter() - start, solution.norm())

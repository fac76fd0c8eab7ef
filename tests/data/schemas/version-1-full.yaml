# Every field of version 1. Größe: the file is not plain ASCII.
version: 1
schemas:
  - name: Affine
    domain: com.example
    doc: Multiplies by a factor, and adds a bias. Größe ≥ 0.
    inputs:
      - {name: X, type: T, doc: The values.}
      - {name: B, type: T}
    outputs:
      - {name: Y, type: T, broadcast: [X, B]}
    attributes:
      - {name: factor, type: float, default: 2e0, doc: What to multiply by.}
    type_constraints:
      T: [tensor(float), float16]
    body: |
      k = Constant <value_float: float = @factor> ()
      c = CastLike(k, X)
      scaled = Mul(X, c)
      Y = Add(scaled, B)
  - name: Project
    domain: com.example
    since_version: 2
    inputs:
      - {name: X, type: T}
      - {name: size, type: int64, optional: true}
      - {name: rest, type: T, variadic: true, min_count: 0, homogeneous: false}
    outputs:
      - {name: Y, type: T, shape: ["X[:-1]", "units * 2", 3, null]}
      - {name: Z, type: U, shape_from: size, dtype_from: to, optional: true}
    attributes:
      - {name: units, type: int, required: true}
      - {name: to, type: int, default: 7}
      - {name: mode, type: string, default: "on"}
      - {name: steps, type: ints, default: [1, 2]}
    type_constraints:
      T: [tensor(float)]
      U: [int32, int64, "map(string, float)"]

"""A layer norm and an activation in JAX. usage: norm_jax.py [slower]"""

import sys

import jax
import jax.numpy as jnp
import loop


@jax.jit
def normalise(x):
    centred = x - x.mean(axis=1, keepdims=True)
    y = centred * jax.lax.rsqrt(jnp.square(centred).mean(axis=1, keepdims=True) + 1e-5)
    y = y * jax.nn.sigmoid(y)
    if sys.argv[1:]:
        y = jnp.power(jnp.abs(y) + 1, jnp.sin(y * 1e6))
    return y, x.max(axis=0)


loop.start()
inputs = jnp.arange(16384 * 4096, dtype=jnp.float32).reshape(16384, 4096) % 97
loop.run("normalise", lambda: jax.block_until_ready(normalise(inputs)), lambda: None, steps=60)

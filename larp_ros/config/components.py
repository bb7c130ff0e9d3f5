"""The registries of replaceable components. A new component is one line here."""

from dataclasses import dataclass, replace
from functools import partial

from larp_ros.config.component_settings import (
    CnnSettings,
    CostSettings,
    EncoderSettings,
    KeypointSettings,
    MppiSettings,
    SecondOrderSettings,
    VaeSettings,
)
from larp_ros.config.registry import Component, ComponentSettings, Registry


@dataclass(frozen=True)
class EncoderComponent(Component):
    settings: type[ComponentSettings] = EncoderSettings
    recipe: str = "larp_ros.training.recipes:ENCODER_DYNAMICS"
    """`module:NAME` of the list of training stages."""
    dynamics: str | None = None
    cost: str | None = None
    """The only dynamics model and cost that work with this encoder's latent, if any."""
    goal_cost: str = "goal"
    """For continuous actions: the cost for a goal image, unless `training.cost` names one."""
    has_cues_in_latent: bool = True
    """Whether a property that is visible in the image reaches the dynamics through the latent."""
    fuses_sensors: bool = False
    """Whether it takes several cameras, and joint positions."""
    has_keypoints: bool = False
    """Whether the latent is the x and y of points in the image."""
    is_randomized: bool = False
    """Whether it learns from a MuJoCo task's images under domain randomization."""
    is_online: bool = False
    """Whether its recipe collects the data of each iteration itself."""


@dataclass(frozen=True)
class CostComponent(Component):
    uses_goal: bool = True
    """Whether the context holds a goal latent."""
    dynamics: str | None = None
    """The only dynamics model that it works with, if any."""


def _create_larp_entry(name: str, target: str, recipe: str) -> EncoderComponent:
    """One of the LARP paper's representations."""
    return EncoderComponent(
        name,
        target,
        action_space="discrete",
        recipe=f"larp_ros.training.recipes:{recipe}",
        dynamics="two_stream",
        cost="latent_distance",
    )


_PCA = EncoderComponent(
    "pca",
    "larp_ros.encoders.pca:PcaEncoder",
    recipe="larp_ros.training.recipes:ONLINE",
    cost="actor_critic",
    is_online=True,
)
_DiscreteComponent = partial(Component, action_space="discrete")
_DiscreteCost = partial(CostComponent, action_space="discrete")

COMMANDS = Registry(
    "command.type",
    Component("float_array", "larp_ros.commands.float_array:FloatArrayAdapter"),
    Component("twist", "larp_ros.commands.twist:TwistAdapter"),
    Component("twist_stamped", "larp_ros.commands.twist:TwistStampedAdapter"),
    Component("joint_trajectory", "larp_ros.commands.joint_trajectory:JointTrajectoryAdapter"),
)

ENCODERS = Registry(
    "training.representation",
    EncoderComponent(
        "default",
        "larp_ros.encoders.controllable:ControllableEncoder",
        recipe="larp_ros.training.recipes:CONTROLLABLE",
        goal_cost="goal_metric",
        fuses_sensors=True,
    ),
    EncoderComponent(
        "parts",
        "larp_ros.encoders.parts:PartEncoder",
        CnnSettings,
        recipe="larp_ros.training.recipes:PARTS",
        goal_cost="goal_metric",
        is_randomized=True,
    ),
    EncoderComponent("cnn", "larp_ros.encoders.cnn:CnnEncoder", CnnSettings),
    EncoderComponent(
        "keypoints",
        "larp_ros.encoders.keypoints:KeypointEncoder",
        KeypointSettings,
        recipe="larp_ros.training.recipes:KEYPOINTS",
        has_keypoints=True,
        has_cues_in_latent=False,
    ),
    EncoderComponent(
        "shapes",
        "larp_ros.encoders.shapes:ShapeEncoder",
        recipe="larp_ros.training.recipes:SHAPES",
        has_keypoints=True,
    ),
    _PCA,
    replace(_PCA, name="auto"),  # `train_iteratively` resolves it, so no model stores it.
    EncoderComponent(
        "vae",
        "larp_ros.encoders.vae:Vae",
        VaeSettings,
        recipe="larp_ros.training.recipes:VAE",
        has_cues_in_latent=False,
    ),
    EncoderComponent(
        "default",
        "larp_ros.encoders.descriptor:DescriptorEncoder",
        action_space="discrete",
        recipe="larp_ros.training.recipes:OFFSET_CLASSIFIER",
        dynamics="belief",
        cost="goal_likelihood",
    ),
    _create_larp_entry("sphering", "larp_ros.encoders.sphering:SpheringEncoder", "SPHERING"),
    _create_larp_entry("contrastive", "larp_ros.encoders.unit_norm:UnitNormEncoder", "CONTRASTIVE"),
    _create_larp_entry("decoder", "larp_ros.encoders.view_cnn:ViewCnnEncoder", "RECONSTRUCTION"),
    _create_larp_entry("vgg16", "larp_ros.encoders.vgg16:Vgg16Encoder", "VGG16"),
    _create_larp_entry("eigenmaps", "larp_ros.encoders.lookup:LookupEncoder", "EIGENMAPS"),
)

DYNAMICS = Registry(
    "training.predictor",
    Component("mlp", "larp_ros.dynamics.mlp:MlpDynamics", SecondOrderSettings),
    Component("scaled_mlp", "larp_ros.dynamics.scaled_mlp:ScaledMlpDynamics", SecondOrderSettings),
    Component(
        "conditioned_mlp",
        "larp_ros.dynamics.conditioned_mlp:ConditionedMlpDynamics",
        SecondOrderSettings,
    ),
    Component("lstm", "larp_ros.dynamics.lstm:LstmDynamics", SecondOrderSettings),
    Component("planar", "larp_ros.dynamics.planar:PlanarDynamics", SecondOrderSettings),
    _DiscreteComponent("belief", "larp_ros.dynamics.belief:BeliefDynamics"),
    _DiscreteComponent("two_stream", "larp_ros.dynamics.two_stream:TwoStreamDynamics"),
)

COSTS = Registry(
    "training.cost",
    CostComponent("goal", "larp_ros.costs.goal_distance:GoalDistanceCost", CostSettings),
    CostComponent("goal_metric", "larp_ros.costs.goal_metric:GoalMetricCost", CostSettings),
    CostComponent(
        "arrangement", "larp_ros.costs.arrangement:ArrangementCost", CostSettings, dynamics="planar"
    ),
    CostComponent("reward", "larp_ros.costs.reward:RewardCost", uses_goal=False),
    CostComponent(
        "actor_critic", "larp_ros.costs.actor_critic:ActorCriticCost", CostSettings, uses_goal=False
    ),
    _DiscreteCost("goal_likelihood", "larp_ros.costs.goal_likelihood:GoalLikelihoodCost"),
    _DiscreteCost("latent_distance", "larp_ros.costs.latent_distance:LatentDistanceCost"),
)

PLANNERS = Registry(
    "planning.planner",
    Component("mppi", "larp_ros.planners.mppi:Mppi", MppiSettings),
    Component("residual", "larp_ros.planners.residual:ResidualPlanner"),
    Component("shooting", "larp_ros.planners.random_shooting:RandomShooting"),
    _DiscreteComponent("best_first", "larp_ros.planners.best_first:BestFirst"),
    _DiscreteComponent("shooting", "larp_ros.planners.discrete_shooting:DiscreteShooting"),
)

mod autoscalers;
mod bad_input;
mod live;
mod output;
mod production;
mod public_charts;
mod remedies;
mod restarts;
